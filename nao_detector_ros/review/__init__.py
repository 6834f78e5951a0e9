"""Results for a person to look over: the printed summary of a recording, and its review page."""
