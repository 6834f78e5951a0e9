"""Notice when a node's input has gone silent."""

import time
from collections.abc import Iterable

SILENCE_SECONDS = 3.0  # without a message, after which an input counts as silent


class SilenceWatchdog:
    """Measures the time since the last message, or since its own creation if none has come.

    It uses the steady clock and not the messages' stamps, because a dead publisher sends no stamps.
    """

    def __init__(self, limit: float = SILENCE_SECONDS) -> None:
        self._limit = limit
        self._fed_at = time.monotonic()

    def feed(self) -> float:
        """Note that a message has arrived. Return the seconds since the previous one."""
        before, self._fed_at = self._fed_at, time.monotonic()
        return self._fed_at - before

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._fed_at

    @property
    def is_silent(self) -> bool:
        return self.idle_seconds >= self._limit


def describe_silence(what: str, topic: str, publishers: Iterable[str]) -> str:
    """Tell the user that no `what`, such as `images`, arrive on a topic, and who publishes it."""
    return f"no {what} on {topic}; publishers: {', '.join(publishers) or 'none'}"
