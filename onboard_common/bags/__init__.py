"""Reading, repairing, writing and upgrading bags, without ROS."""
