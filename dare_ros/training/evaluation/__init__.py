"""Accuracy, speed and their reports."""
