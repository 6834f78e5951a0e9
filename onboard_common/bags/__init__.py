"""Read, write and upgrade bags without ROS. Damaged bags are read as far as possible."""
