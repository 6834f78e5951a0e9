"""Training the models that find a hand and read its crop."""
