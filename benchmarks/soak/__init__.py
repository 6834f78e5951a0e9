"""A soak test: all the nodes run at once for a long time, fed by cameras that misbehave."""
