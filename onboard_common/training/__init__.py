"""Labels, thresholds and PyTorch plumbing that both pipelines train with."""
