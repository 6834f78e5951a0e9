"""Time a call."""

import statistics
import time
from collections.abc import Callable


def median_ms(call: Callable[[], object], seconds: float = 0.5) -> float:
    """The median of at least five warm calls, and of as many as fit in `seconds`."""
    call()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or len(times) < 5:
        call()
        times.append(time.perf_counter() - started)
    return 1e3 * statistics.median(times)
