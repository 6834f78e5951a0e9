"""PyTorch plumbing that both pipelines use."""
