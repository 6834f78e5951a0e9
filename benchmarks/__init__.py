"""The measurements behind the manual's figures. Run one as `python -m benchmarks.NAME`."""
