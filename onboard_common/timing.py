"""Measure how long a call takes."""

import statistics
import time
from collections.abc import Callable

MIN_CALLS = 5


def median_ms(call: Callable[[], object], seconds: float = 0.5) -> float:
    """Warm up, repeat the call for `seconds`, and return its median time in milliseconds."""
    call()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or len(times) < MIN_CALLS:
        call()
        times.append(time.perf_counter() - started)
    return 1e3 * statistics.median(times)
