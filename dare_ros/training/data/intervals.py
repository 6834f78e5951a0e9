"""A bag's labels: a CSV of `start,end,label`."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from dare_ros.training.data.spreadsheets import MAX_BYTES, read_rows
from onboard_common.errors import InputError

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
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    intervals = []
    for line, row in read_rows(data, str(path), ("start", "end", "label")):
        try:
            if row[""]:
                raise ValueError("more cells than the header has; write decimals with a point")
            start, end = parse_time(row["start"]), parse_time(row["end"])
            if end <= start:
                raise ValueError(f"it ends at {row['end']}, not after its start at {row['start']}")
            if not re.fullmatch(r"[^\x00-\x1f]+", row["label"]):
                raise ValueError("the label must be one line of text")
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        intervals.append(Interval(start, end, row["label"], line))
    if not intervals:
        raise InputError(f"{path}: no intervals")
    intervals.sort()
    for first, second in pairwise(intervals):
        if second.start < first.end:
            raise InputError(f"{path}: lines {first.line} and {second.line} overlap")
    return intervals
