"""The meaning of the numbers in the NAO detector's `Detections`."""

# The built-in values of `class_id`. A class that a team adds gets the next free number, and its
# name is `manifest.labels[class_id]`.
ROBOT = 0
BALL = 1
GOAL_POST = 2
CLASS_NAMES = ("robot", "ball", "goal_post")

# The columns of `Detections.data`. "jersey" is an index into JERSEYS. "fallen" is 1 for a robot
# that lies on the ground, and "feet_cut_off" is 1 for one whose feet are below the frame's bottom
# edge; both are otherwise 0. Any of the three may be UNKNOWN.
ATTRIBUTE_NAMES = ("jersey", "fallen", "feet_cut_off")
JERSEYS = ("red", "blue", "yellow", "black", "white", "green", "orange", "purple", "brown", "gray")
UNKNOWN = -1
