"""Data sets, networks, training and reports for the detector."""
