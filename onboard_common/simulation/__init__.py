"""A small ray caster for rendered scenes with true labels."""
