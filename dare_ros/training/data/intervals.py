"""A bag's labels: a CSV of `start,end,label`."""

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
from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import label_key
from dare_ros.training.data.spreadsheets import MAX_BYTES, as_text_cell, from_text_cell, read_rows
from onboard_common.errors import InputError
from onboard_common.outputs import Draft
from onboard_common.progress import warn

COLUMNS = ("start", "end", "label")
_SECONDS = r"(?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_TIME = re.compile(rf"(?:(?:(\d{{1,4}}):)?(\d{{1,4}}):)?({_SECONDS}) ?s?", re.ASCII)


@dataclass(frozen=True, order=True)
class Interval:
    """Seconds. The start belongs to it and the end does not."""

    start: float
    end: float
    label: str
    line: int


def parse_time(text: str) -> float:
    """Seconds from `75.5`, `75,5`, `1:15.5` or `0:01:15.5`."""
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
    """In order, without the rows that a draft left `unknown`."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    intervals = []
    for line, row in read_rows(data, str(path), COLUMNS):
        try:
            if row[""]:
                raise ValueError("more cells than the header has; write decimals with a point")
            start, end = parse_time(row["start"]), parse_time(row["end"])
            if end <= start:
                raise ValueError(f"it ends at {row['end']}, not after its start at {row['start']}")
            if not re.fullmatch(r"[^\x00-\x1f]+", row["label"]):
                raise ValueError("the label must be one line of text")
            label = from_text_cell(row["label"])
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        intervals.append(Interval(start, end, label, line))
    if not intervals:
        raise InputError(f"{path}: no intervals")
    intervals.sort()
    for first, second in pairwise(intervals):
        if second.start < first.end:
            raise InputError(f"{path}: lines {first.line} and {second.line} overlap")
    return _named(intervals, path)


def _named(intervals: list[Interval], path: Path) -> list[Interval]:
    """An unnamed shape is neither a sign of its own nor a rest."""
    named = [each for each in intervals if label_key(each.label) != UNKNOWN]
    if unnamed := [str(each.line) for each in intervals if label_key(each.label) == UNKNOWN]:
        lines = ", ".join(unnamed[:10]) + ", ..." * (len(unnamed) > 10)
        if all(label_key(each.label) == NONE for each in named):
            raise InputError(f"{path}: no sign is named: replace `{UNKNOWN}` on line {lines}")
        warn(f"{path}: {len(unnamed)} rows are still `{UNKNOWN}`, and are left out: line {lines}")
    return named


class IntervalsWriter(Draft):
    """`labels` are all that may be written."""

    def __init__(self, output: Path, labels: Collection[str]) -> None:
        super().__init__(output, is_file=True)
        # Excel takes a file for UTF-8 only by its byte order mark.
        self._encoding = "utf-8" if all(map(str.isascii, labels)) else "utf-8-sig"
        self._end = 0
        self.counts: Counter[str] = Counter()  # rows of each label

    @cached_property
    def _table(self) -> Any:
        file = self.open_files.enter_context(
            self.path.open("w", newline="", encoding=self._encoding)
        )
        return csv.writer(file, lineterminator="\n")

    def __enter__(self) -> "IntervalsWriter":
        self._write(COLUMNS)
        return self

    def add(self, first: float, last: float, label: str) -> None:
        """A row that holds the frames at these seconds, and those between."""
        # Hundredths: in a decimal comma's locale, three decimals would be taken for thousands.
        start, end = (math.floor(round(100 * each, 6)) for each in (first, last))
        start, self._end = max(start, self._end), end + 1
        self._write((f"{start / 100:.2f}", f"{self._end / 100:.2f}", as_text_cell(label)))
        self.counts[label] += 1

    def _write(self, row: tuple[str, ...]) -> None:
        with self.writing():
            self._table.writerow(row)
