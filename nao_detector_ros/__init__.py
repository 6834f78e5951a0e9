"""Find robots, balls and goal posts in a soccer robot's camera frames, and place them on the field.

Start with `observer.py`, which takes one frame from pixels to positions. `field_observer.py` then
joins all cameras into one list. `detection/` finds the boxes, and `field/` places and tracks them.
`nodes/` and `cli/` run the same code with and without ROS.
"""
