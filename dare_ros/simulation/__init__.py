"""Rendered divers with true labels, for training, testing and trying the nodes without a dive.

A scene is built from the inside out: a hand (`gloves`), an arm that forms a sign (`signs`) or
does not (`idle_arms`), a whole diver (`diver`), and the water (`water`). `scenes` puts them in
front of a stereo camera and renders the pictures. `dive` and `swim` animate scenes over time.

Lengths are in metres. Colours are BGR reflectances from 0 to 1, unless a docstring says otherwise.

A seed must always give the same pixels, because benchmarks and cached training data rely on that.
Adding, removing or reordering one call to a random generator changes all that is drawn after it.
"""
