"""Measurements that need the checkout: run them as `python -m benchmarks.NAME`."""
