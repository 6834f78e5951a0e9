"""Read what a diver shows: from a stereo pair and its divers to the probability of each sign.

Start with `classifier`, which loads a model and runs one of two readers:

- `diver_reader` is the shipped models'. It reads a crop of each raised hand with `hand_reader`.
- `frame_reader` is the DARE paper's. It reads whole frames, and knows no divers.

Both pass a CNN's features down a `tree` of small classifiers. `manifest` describes a model folder.
"""
