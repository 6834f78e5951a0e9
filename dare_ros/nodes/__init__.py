"""The ROS nodes of the diver pipeline: `dare_node` sees, and `caddian_node` interprets."""
