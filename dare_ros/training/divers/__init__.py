"""Training the network that finds divers, heads and hands."""
