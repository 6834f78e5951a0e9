"""Development tools: the demo, and what runs nodes for it, the tests and the benchmarks."""
