"""The runs of misread frames that `python -m benchmarks.commands.bursts` measured."""

from pathlib import Path
from typing import Literal

from onboard_common.settings import Record

BURSTS_FILE = Path(__file__).with_name("bursts.json")


class Misread(Record):
    """One frame that is not the right label, accepted."""

    kind: Literal["no sign", "unsure", "other sign"]
    score: float
    accepted: bool


Burst = tuple[Misread, ...]


class MeasuredBursts(Record):
    hold_frames: int  # in which a sign was held
    gap_frames: int
    holds: list[Burst]
    gaps: list[Burst]

    def chance(self, in_hold: bool) -> float:
        """Return the probability that a burst begins after a right frame."""
        bursts, frames = (self.holds, self.hold_frames) if in_hold else (self.gaps, self.gap_frames)
        return len(bursts) / max(frames - sum(map(len, bursts)), 1)


def load_bursts() -> MeasuredBursts:
    return MeasuredBursts.model_validate_json(BURSTS_FILE.read_bytes())
