"""Finding and tracking divers, with their heads and hands."""
