"""Read and write model folders, and run their networks."""
