"""Readers for the kinds of file that a bag consists of: mcap, sqlite3 and ROS 1."""
