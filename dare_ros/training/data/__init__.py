"""Labelled pairs: their layouts on disk, and their splits."""
