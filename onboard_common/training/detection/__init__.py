"""Train a heat-map detector for any classes: augmentation, targets, a teacher and scoring."""
