"""The values in a NAO detector's `Detections`."""

# `class_id`, and the name of each.
ROBOT, BALL, GOAL_POST = 0, 1, 2
CLASS_NAMES = ("robot", "ball", "goal_post")

# `data["jersey"]` is an index into JERSEYS, and `data["fallen"]` is 0 or 1. Either may be UNKNOWN.
JERSEYS = ("red", "blue", "yellow", "black", "white", "green", "orange", "purple", "brown", "gray")
UNKNOWN = -1
