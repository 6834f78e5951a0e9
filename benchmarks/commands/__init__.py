"""Commands delivered, refused and wrong: from simulated labels, real runs and rendered dives."""
