"""Find the divers in a frame, with their heads and hands, and follow each from frame to frame.

Read the modules in this order:

1. `detector` runs the network, which returns boxes of four classes.
2. `assembly` groups those boxes into the types of `findings`.
3. `hand_assignment` decides which diver each raised hand belongs to.
4. `upright` runs the detector again on a turned picture if a signing diver leans.
5. `tracker` gives each diver an id, with the help of `track`, `appearance` and `turns`.
"""
