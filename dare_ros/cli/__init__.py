"""The `dare` command."""
