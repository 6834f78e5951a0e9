"""The training of the shipped model `scuba`, which reads bare hands and plain gloves.

Start with `recipe`. It fine-tunes a `network` that already knows real hands. `rendered_hands`,
`photographed_hands` and `divers_hands` supply its crops, and `examples` augments them.
"""
