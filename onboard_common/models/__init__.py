"""The model folder, and running its networks."""
