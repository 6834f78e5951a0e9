"""The teacher: a detector on a frozen DINOv2, too slow for a robot, that labels frames."""
