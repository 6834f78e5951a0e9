"""Training a heat-map detector of any classes: scenes, targets, a teacher and scores."""
