"""What both pipelines train with: label readers, thresholds, the training loop and export."""
