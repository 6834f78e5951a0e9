"""Labelled frames, and the augmented scenes and patches that are made from them."""
