"""Progress bars, notes and warnings. They go to standard error, and results to standard output."""

import re
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import NoReturn, TypeVar

from tqdm import tqdm

ItemT = TypeVar("ItemT")

# Control characters other than tab and line feed, Unicode's marks of text direction, and the
# surrogates by which Python represents bytes that were not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BAR_WITH_LENGTH = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f} of {total:.0f} s, {remaining} left"
_BAR_WITHOUT_LENGTH = "{desc}: {n:.0f} s read"

# tqdm's own lock works across processes, which can start a helper process just to print a note.
tqdm.set_lock(threading.RLock())


def printable(text: object) -> str:
    """Escape control characters, so that text from a file cannot send commands to a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def note(text: str) -> None:
    """Print a line on standard error, above any progress bar."""
    tqdm.write(printable(text), file=sys.stderr)
    sys.stderr.flush()


def warn(text: str) -> None:
    note(f"warning: {text}")


def track(items: Sequence[ItemT], title: str) -> Iterator[ItemT]:
    """Yield the items while showing a progress bar. In a log file it is updated every 30 s."""
    yield from tqdm(items, title, mininterval=0.2 if sys.stderr.isatty() else 30, maxinterval=60)


class RecordingProgress:
    """A bar that shows how many seconds of a recording have been read.

    It appears only if standard error is a terminal, and it is erased when it is closed.
    """

    def __init__(self, title: str) -> None:
        self._title = printable(title)
        self._bar: tqdm[NoReturn] | None = None

    def move_to(self, seconds: float, length: float | None) -> None:
        """Show that `seconds` of `length` are done. The length is None if it is unknown."""
        if self._bar is None:
            if not sys.stderr.isatty():
                return
            layout = _BAR_WITH_LENGTH if length else _BAR_WITHOUT_LENGTH
            self._bar = tqdm(desc=self._title, total=length or None, bar_format=layout, leave=False)
        # A damaged file can understate its length, and its times can go back.
        position = min(seconds, self._bar.total or seconds)
        self._bar.update(max(position - self._bar.n, 0))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
