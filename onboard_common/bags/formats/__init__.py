"""The files that bags are made of: mcap, sqlite3 and ROS 1."""
