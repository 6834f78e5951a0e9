"""The training of the network that finds the field's markings.

Only a few real frames have masks. So a `teacher` learns from those and from `rendering`, and then
model-labels a robot's own frames. The `student`, which runs on the robot, learns from all three.
`recipe` runs these steps. `pictures` holds the labels, and `targets` turns them into scanlines.
"""
