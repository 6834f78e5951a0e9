"""All nodes at once for a long time, fed by cameras that misbehave."""
