"""Data sets, networks, training and export for the diver models."""
