"""Scoring a detector on labelled frames."""
