"""Decode frames from messages, pictures and videos, draw on them, and save them."""
