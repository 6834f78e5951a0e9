"""Where things stand on the field, and one list of robots from both cameras."""
