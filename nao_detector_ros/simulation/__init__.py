"""A rendered soccer scene with true boxes."""
