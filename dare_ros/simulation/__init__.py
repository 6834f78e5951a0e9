"""Rendered divers with true labels."""
