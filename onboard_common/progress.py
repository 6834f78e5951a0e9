"""Progress and notes on standard error, which leaves standard output to results."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tqdm import tqdm

ItemT = TypeVar("ItemT")


def track(items: Sequence[ItemT], title: str) -> Iterator[ItemT]:
    """Show progress and time left; seldom, when the output is a log file."""
    yield from tqdm(items, title, mininterval=0.2 if sys.stderr.isatty() else 30, maxinterval=60)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")
