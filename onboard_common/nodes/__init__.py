"""ROS glue that both pipelines use."""
