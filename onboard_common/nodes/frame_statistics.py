"""Count the frames that a node processed and dropped, for its diagnostics."""

import math
import statistics
import time
from collections import Counter, deque

from onboard_common.nodes.diagnostics import RateMeter

LOST = "lost in transport"
OVERTAKEN = "overtaken"
MAX_LATENCIES = 1000  # kept between two reports
RECENT_SECONDS = 1.0  # for how long after a missed frame the node counts as missing frames


class FrameStatistics:
    """The rate and latency of processed frames, and the dropped frames by cause.

    A gap in the publisher's sequence numbers shows that frames were missed. DDS reports those that
    were lost in transport. The others were overtaken: a newer frame pushed them out of the queue.
    """

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self._processed = RateMeter()
        self._latencies: deque[float] = deque(maxlen=MAX_LATENCIES)  # milliseconds
        self._missed = 0
        self._missed_at = -math.inf

    @property
    def missed_recently(self) -> bool:
        return time.monotonic() - self._missed_at < RECENT_SECONDS

    def add_processed(self, arrived_at: int) -> None:
        """Count a finished frame, which arrived when `time.time_ns()` was `arrived_at`."""
        self._processed.count += 1
        self._latencies.append((time.time_ns() - arrived_at) / 1e6)

    def add_missed(self, count: int) -> None:
        """Count frames that were published but never reached the node's callback."""
        if count:
            self._missed += count
            self._missed_at = time.monotonic()

    def read(self, has_sequence_numbers: bool) -> dict[str, object]:
        """Return the diagnostic values. The rate and latencies cover the time since the last call.

        Without sequence numbers, missed frames cannot be counted, and are reported as `unknown`.
        """
        values = self._processed.read("processed")
        if self._latencies:
            values["median latency (ms)"] = f"{statistics.median(self._latencies):.1f}"
            values["worst latency (ms)"] = f"{max(self._latencies):.1f}"
            self._latencies.clear()
        if self._missed > self.dropped[LOST]:
            self.dropped[OVERTAKEN] = self._missed - self.dropped[LOST]
        values["dropped"] = self.dropped.total()
        values |= {f"dropped ({cause})": count for cause, count in self.dropped.items()}
        if not has_sequence_numbers:
            values |= {"dropped": "unknown", f"dropped ({OVERTAKEN})": "unknown"}
            values.setdefault(f"dropped ({LOST})", "unknown")
        return values
