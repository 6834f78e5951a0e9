"""Small nodes that show how a planner or a display uses the outputs. Copy them to begin."""
