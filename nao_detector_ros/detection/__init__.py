"""The two-stage detector: a proposer finds rough boxes in a frame, and a verifier checks them."""
