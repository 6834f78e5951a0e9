"""Read and write a recording's labels: a CSV table with the columns `start,end,label`.

The further columns `x,y,width,height` may give the box of the signing hand in the left view.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from dare_ros.caddian.language import UNKNOWN
from dare_ros.review.label_draft import UNSEEN
from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import label_key
from dare_ros.training.data.spreadsheets import MAX_BYTES, as_text_cell, from_text_cell, read_rows
from onboard_common.arrays import Box
from onboard_common.errors import InputError
from onboard_common.images.frames import MAX_SIDE
from onboard_common.outputs import Draft
from onboard_common.progress import warn

COLUMNS = ("start", "end", "label")
BOX_COLUMNS = ("x", "y", "width", "height")  # pixels; x and y are of the top left corner
MAX_LINES_NAMED = 10  # in one warning
# Seconds may have a decimal point, a decimal comma or an exponent. A time is `[[h:]m:]seconds`.
_SECONDS = r"(?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_TIME = re.compile(rf"(?:(?:(\d{{1,4}}):)?(\d{{1,4}}):)?({_SECONDS}) ?s?", re.ASCII)


@dataclass(frozen=True)
class Interval:
    """A labelled stretch of a recording. Its start belongs to it, and its end does not."""

    start: float  # seconds
    end: float  # seconds
    label: str
    line: int  # its line in the table, for error messages
    hand: Box | None = None  # the signing hand's box in pixels, if the table gives one


def parse_time(text: str) -> float:
    """Return the seconds in `75.5`, `75,5`, `1:15.5` or `0:01:15.5`, or raise ValueError."""
    match = _TIME.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:30]!r} is not a time: write seconds (75.5) or minutes (1:15.5)")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"the comma in {text} could mark thousands or decimals: use a point")
    hours, minutes = int(match[1] or 0), int(match[2] or 0)
    seconds = float(match[3].replace(",", "."))
    if (match[2] and seconds >= 60) or (match[1] and minutes >= 60):
        raise ValueError(f"{text} is not a time: minutes and seconds stop at 59")
    return 3600 * hours + 60 * minutes + seconds


def read_intervals(path: Path) -> list[Interval]:
    """Return a table's intervals in order of time, without the rows of a draft that nobody named.

    Raises InputError, with the line's number, for a bad row or for two that overlap.
    """
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    intervals = []
    for line, row in read_rows(data, str(path), COLUMNS):
        try:
            intervals.append(_parse_row(row, line))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not intervals:
        raise InputError(f"{path}: no intervals")
    intervals.sort(key=lambda each: (each.start, each.end))
    for first, second in pairwise(intervals):
        if second.start < first.end:
            raise InputError(f"{path}: lines {first.line} and {second.line} overlap")
    return _without_unknown(intervals, path)


def _parse_row(row: dict[str, str], line: int) -> Interval:
    """Return one row's interval, or raise ValueError with what is wrong."""
    if row[""]:
        raise ValueError("more cells than the header has; write decimals with a point")
    start, end = parse_time(row["start"]), parse_time(row["end"])
    if end <= start:
        raise ValueError(f"it ends at {row['end']}, not after its start at {row['start']}")
    if not re.fullmatch(r"[^\x00-\x1f]+", row["label"]):
        raise ValueError("the label must be one line of text")
    return Interval(start, end, from_text_cell(row["label"]), line, _parse_box(row))


def _parse_box(row: dict[str, str]) -> Box | None:
    """Return the row's hand box, or None if it has none. Raises ValueError for a bad one."""
    cells = [row.get(name, "") for name in BOX_COLUMNS]
    if not any(cells):
        return None
    if all(re.fullmatch(r"-?\d{1,5}([.,]\d*)?", cell, re.ASCII) for cell in cells):
        x, y, width, height = (float(cell.replace(",", ".")) for cell in cells)
        if min(width, height) > 1 and max(width, height) <= MAX_SIDE:
            return x, y, x + width, y + height
    raise ValueError(f"a hand box needs all of {', '.join(BOX_COLUMNS)}, in pixels")


def _without_unknown(intervals: list[Interval], path: Path) -> list[Interval]:
    """Drop the rows of a draft that nobody named, and warn of those that show a raised hand."""
    named = [each for each in intervals if label_key(each.label) not in (UNKNOWN, UNSEEN)]
    if unnamed := [str(each.line) for each in intervals if label_key(each.label) == UNKNOWN]:
        lines = ", ".join(unnamed[:MAX_LINES_NAMED])
        if len(unnamed) > MAX_LINES_NAMED:
            lines += ", ..."
        if all(label_key(each.label) == NONE for each in named):
            raise InputError(f"{path}: no sign is named: replace `{UNKNOWN}` on line {lines}")
        warn(f"{path}: {len(unnamed)} rows are still `{UNKNOWN}`, and are left out: line {lines}")
    if not named:
        raise InputError(f"{path}: no sign is named: every row is `{UNSEEN}`")
    return named


class IntervalsWriter(Draft):
    """Writes a table of intervals row by row. Use it as a context manager.

    `labels` must hold every label that may be written, since they decide the file's encoding.

    Attributes:
        counts: The number of rows of each label so far.
    """

    def __init__(self, output: Path, labels: Collection[str]) -> None:
        super().__init__(output, is_file=True)
        # Excel takes a file for UTF-8 only by its byte order mark.
        self._encoding = "utf-8" if all(map(str.isascii, labels)) else "utf-8-sig"
        self._previous_end = 0  # hundredths of a second
        self.counts: Counter[str] = Counter()

    @cached_property
    def _table(self) -> Any:
        file = self.open_files.enter_context(
            self.path.open("w", newline="", encoding=self._encoding)
        )
        return csv.writer(file, lineterminator="\n")

    def __enter__(self) -> "IntervalsWriter":
        self._write(COLUMNS)
        return self

    def add(self, first: float, last: float, label: str) -> Interval:
        """Write and return a row for the frames from `first` to `last` seconds, both included."""
        # Times have two decimals, because three after a decimal comma could mean thousands.
        start, end = (math.floor(round(100 * seconds, 6)) for seconds in (first, last))
        start, end = max(start, self._previous_end), end + 1
        self._write((f"{start / 100:.2f}", f"{end / 100:.2f}", as_text_cell(label)))
        self._previous_end = end
        self.counts[label] += 1
        return Interval(start / 100, end / 100, label, line=1 + self.counts.total())

    def _write(self, row: tuple[str, ...]) -> None:
        with self.writing():
            self._table.writerow(row)
