"""The camera model, poses and transforms."""
