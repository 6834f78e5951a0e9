"""The format of bursts.json: what the shipped model misread, frame by frame, on degraded dives.

`python -m benchmarks.commands.bursts` writes the file, and the simulated classifier replays it.
A frame is stored by how it relates to the sign that was held, so it can be replayed for any sign.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from onboard_common.settings import Record

BURSTS_FILE = Path(__file__).with_name("bursts.json")


class Misread(Record):
    """One frame in which the model gave a wrong label, or did not accept the right one."""

    kind: Literal["no sign", "unsure", "other sign"]
    score: float
    accepted: bool
    own: float  # the probability of the sign that was held, and zero in a gap
    other: float  # the probability of the likeliest other sign
    rest: float  # the probability of no sign


Segment = tuple[Misread | None, ...]  # the frames of one hold or gap; None is a right frame
Burst = tuple[Misread, ...]  # consecutive misread frames


class MeasuredDive(Record):
    """The holds and the gaps of one dive, at one distance and under one degradation."""

    conditions: str
    holds: list[Segment]
    gaps: list[Segment]


class MeasuredDives(Record):
    """The content of bursts.json."""

    dives: list[MeasuredDive]

    def pooled(self) -> "MeasuredBursts":
        """Return the bursts of all dives together, without their dive or their place in it."""
        return MeasuredBursts(
            holds=BurstPool.of(hold for dive in self.dives for hold in dive.holds),
            gaps=BurstPool.of(gap for dive in self.dives for gap in dive.gaps),
        )


@dataclass(frozen=True)
class BurstPool:
    """The bursts that occurred in a number of frames."""

    bursts: list[Burst]
    frames: int

    @staticmethod
    def of(segments: Iterable[Segment]) -> "BurstPool":
        """Collect the bursts of these holds, or of these gaps."""
        bursts, frames = [], 0
        for segment in segments:
            frames += len(segment)
            runs = groupby(segment, lambda frame: frame is not None)
            bursts += [tuple(filter(None, run)) for is_misread, run in runs if is_misread]
        return BurstPool(bursts, frames)

    @property
    def onset_chance(self) -> float:
        """The probability that a burst begins after a right frame."""
        return len(self.bursts) / max(self.frames - sum(map(len, self.bursts)), 1)


@dataclass(frozen=True)
class MeasuredBursts:
    """The bursts that occurred while a sign was held, and those that occurred between signs."""

    holds: BurstPool
    gaps: BurstPool


def load_dives(path: Path = BURSTS_FILE) -> MeasuredDives:
    """Read a file that `benchmarks.commands.bursts` wrote."""
    return MeasuredDives.model_validate_json(path.read_bytes())
