"""The experiments of the paper: its tables and its design procedure."""
