"""A second look at two divers once they have parted: did their ids swap as they crossed?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from statistics import mean

import numpy as np

from dare_ros.divers.in_view import overlap_of
from dare_ros.divers.specks import Specks
from dare_ros.divers.track import Track
from onboard_common.arrays import Array, Box

OVERLAP = 0.25  # the share of either box that lies in the other
FIRST_VERDICT, LAST_VERDICT = 0.5, 1.5  # seconds after they part
MIN_MASS = 20.0  # of each one's unshared specks
PLAINLY_MORE_ALIKE = 0.1


@dataclass
class _Meeting:
    portrait: Array  # the elder track's colours before it
    overlapped_at: float
    doubts: list[float] = field(default_factory=list)  # how much more like it the younger looks


def _likeness(first: Array, second: Array) -> float:
    """Of two histograms, from 0 to 1. The roots let a tank or fins count beside a black suit."""
    first, second = np.sqrt(first), np.sqrt(second)
    return float(np.sqrt(first * second).sum() / np.sqrt(first.sum() * second.sum()))


def _doubt(portrait: Array, specks: Specks, elder: Box, younger: Box) -> float | None:
    in_elder, in_younger = specks.inside(elder), specks.inside(younger)
    unshared = [
        specks.weights * (each & (in_elder != in_younger)) for each in (in_elder, in_younger)
    ]
    if min(each.sum() for each in unshared) < MIN_MASS:
        return None
    own, other = (_likeness(specks.histogram(each), portrait) for each in unshared)
    return other - own


class Meetings:
    def __init__(self) -> None:
        self._open: dict[tuple[Track, Track], _Meeting] = {}

    def review(
        self, tracks: list[Track], seen: Mapping[Track, Box], specks: Specks, now: float
    ) -> None:
        """Exchanges the ids of two who have parted, if one plainly looks as the other did."""
        named = sorted(
            (each for each in tracks if each.last.track_id), key=lambda t: t.last.track_id or 0
        )
        before, self._open = self._open, {}
        for pair in combinations(named, 2):
            (elder, younger), meeting = pair, before.get(pair)
            if overlap_of(elder.box, younger.box) > OVERLAP:
                if (portrait := meeting.portrait if meeting else elder.colours) is not None:
                    self._open[pair] = _Meeting(portrait, now)
            elif meeting and now - meeting.overlapped_at <= LAST_VERDICT:
                if elder in seen and younger in seen:
                    doubt = _doubt(meeting.portrait, specks, seen[elder], seen[younger])
                    meeting.doubts += [] if doubt is None else [doubt]
                is_due = now - meeting.overlapped_at >= FIRST_VERDICT and len(meeting.doubts) > 1
                if is_due and mean(meeting.doubts) > PLAINLY_MORE_ALIKE:
                    elder.exchange_ids(younger)
                else:
                    self._open[pair] = meeting
