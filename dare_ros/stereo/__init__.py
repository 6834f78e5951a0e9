"""Pairing two views, and the disparity and range that they give."""
