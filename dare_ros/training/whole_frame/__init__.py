"""Training the paper's models, which read the whole frame."""
