"""Measure a detector's accuracy on labelled frames, and its speed."""
