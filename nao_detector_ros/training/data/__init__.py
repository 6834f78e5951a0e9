"""Labelled frames, and the scenes and patches that are made from them."""
