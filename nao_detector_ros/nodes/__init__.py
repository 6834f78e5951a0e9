"""The detector as a ROS node."""
