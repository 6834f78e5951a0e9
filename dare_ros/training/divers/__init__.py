"""Train the networks that find divers, heads and hands.

Start with `recipes`, which rebuilds the shipped detectors, or with `fine_tuning`, which adapts one
to a team's own frames. Both take the same steps:

1. `real_frames` reads labelled frames.
2. `scenes` makes training pictures from them, from renders and from drawn pools.
3. `bank` stores those pictures with the outputs of the networks that stay frozen.
4. `fitting` gives the loss of a `network` or of the `ensemble`.
5. `export` writes the ONNX file, and `scoring` measures it.
"""
