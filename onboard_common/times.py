"""Times as people read them."""


def clock_time(seconds: float) -> str:
    """`m:ss.s`, as a video player shows it and as a file of intervals may give it."""
    minutes, rest = divmod(round(max(seconds, 0), 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"
