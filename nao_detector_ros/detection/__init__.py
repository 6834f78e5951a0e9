"""Boxes from one frame: proposals, then a verifier."""
