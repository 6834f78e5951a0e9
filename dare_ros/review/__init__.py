"""A recorded dive for a person to look over: its page, and a draft of its labels."""
