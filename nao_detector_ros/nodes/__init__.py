"""The ROS nodes of the NAO pipeline. They only connect topics to the rest of the package."""
