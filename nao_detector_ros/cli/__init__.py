"""The `nao-detector` command."""
