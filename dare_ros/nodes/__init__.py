"""The diver pipeline as ROS nodes."""
