"""Teaching a hand model new signs, or new water, from a few showings."""
