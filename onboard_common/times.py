"""Format times for people."""


def clock_time(seconds: float) -> str:
    """Format seconds as `m:ss.s`, as a video player does. A table of intervals accepts this too."""
    minutes, rest = divmod(round(max(seconds, 0), 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"
