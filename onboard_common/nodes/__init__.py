"""The ROS code that the nodes of both pipelines share. Nothing else in this package imports ROS."""
