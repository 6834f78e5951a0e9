"""Keep each diver's id through bubbles, crossings and moments out of view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dare_ros.divers.in_view import Diver, centre_of, size_of
from dare_ros.divers.poses import Turn
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.tracker import match_greedily

WEAK_SCORE = 0.15  # a box this faint may continue a track
MAX_UNSEEN_SECONDS, MAX_HIDDEN_SECONDS = 3.0, 12.0  # out of view, and behind another diver
MAX_TRACKS = 64  # for stamps that stand still
# Seconds over which a track's score, its velocity and its range forget.
SCORE_MEMORY, VELOCITY_MEMORY, RANGE_MEMORY = 1.0, 0.5, 0.3
MAX_RANGE_STEP = 0.1  # in logs: a match on another diver must not drag the range along
# In box sizes: how far from its prediction a diver may be at once, and for each second unseen.
GATE, GATE_A_SECOND = 0.7, 0.5
MAX_RANGE_RATIO = 2.0


def _gain(seconds: float, memory: float) -> float:
    return 1 - math.exp(-seconds / memory)


@dataclass
class _Track:
    track_id: int
    last: Diver
    seen_at: float  # seconds
    log_range: float | None = None
    hidden_at: float = -math.inf
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # pixels a second
    turn: Turn = field(default_factory=Turn)

    def cost(self, diver: Diver, now: float) -> float:
        """Infinite if that cannot be this diver."""
        unseen = min(now - self.seen_at, MAX_UNSEEN_SECONDS)
        size, own = size_of(diver.box), size_of(self.last.box)
        # An unseen diver may have stopped or turned back, so the prediction soon stands still.
        travel = self.velocity * VELOCITY_MEMORY * _gain(unseen, VELOCITY_MEMORY)
        distance = math.dist(centre_of(diver.box), centre_of(self.last.box) + travel) / max(
            size, own
        )
        if distance > GATE + GATE_A_SECOND * unseen:
            return math.inf
        cost = distance + 0.6 * abs(math.log(size / own)) + 0.1 * unseen - 0.3 * diver.score
        if self.log_range is None or not diver.position.range:
            return cost + 0.25
        change = abs(math.log(diver.position.range) - self.log_range)
        if diver.position.is_estimate or self.last.position.is_estimate:
            return cost + change
        return math.inf if change > math.log(MAX_RANGE_RATIO) + 0.2 * unseen else cost + 3 * change

    def is_alive(self, now: float) -> bool:
        is_recent = now - max(self.seen_at, self.hidden_at) <= MAX_UNSEEN_SECONDS
        return is_recent and now - self.seen_at <= MAX_HIDDEN_SECONDS

    def follow(self, diver: Diver, now: float) -> None:
        step = now - self.seen_at
        if step > 0:
            speed = np.subtract(centre_of(diver.box), centre_of(self.last.box)) / step
            self.velocity += _gain(step, VELOCITY_MEMORY) * (speed - self.velocity)
        if diver.position.range:
            measured = math.log(diver.position.range)
            before = measured if self.log_range is None else self.log_range
            reach = MAX_RANGE_STEP * max(step / RANGE_MEMORY, 1)
            self.log_range = before + _gain(step, RANGE_MEMORY) * float(
                np.clip(measured - before, -reach, reach)
            )
        fading = self.last.score + _gain(step, SCORE_MEMORY) * (diver.score - self.last.score)
        self.last = replace(
            diver,
            score=max(diver.score, fading),
            track_id=self.track_id,
            turned=self.turn.update(diver.heading, now),
        )
        self.seen_at = now


class DiverTracker:
    """Ids count from 1 and are never reused. Tracks end when the stamps or the size jump.

    Unlike `BoxTracker`, it tells divers apart by range, and lets faint boxes continue a track.
    """

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._last_id = 0
        self._stamp, self._size = 0, (0, 0)

    def update(
        self, divers: Sequence[Diver], size: tuple[int, int], stamp: int, least: float
    ) -> list[Diver]:
        """Those that continue a track, or whose score of `least` or more begins one.

        A tracked diver's score falls slowly, so that a poor frame does not lose them.
        """
        now = stamp / 1e9
        if stamp < self._stamp or size != self._size:
            self._tracks = []
        self._stamp, self._size = stamp, size
        self._tracks = [each for each in self._tracks if each.is_alive(now)]
        costs = (
            (track.cost(diver, now), index, slot)
            for index, diver in enumerate(divers)
            for slot, track in enumerate(self._tracks)
        )
        pairs = match_greedily(each for each in costs if each[0] < math.inf)
        matched = {index: self._tracks[slot] for _, index, slot in pairs}
        seen = []
        for index, diver in enumerate(divers):
            if index not in matched and diver.score >= least:
                self._last_id += 1
                matched[index] = _Track(self._last_id, diver, now)
                self._tracks = [*self._tracks[1 - MAX_TRACKS :], matched[index]]
            if track := matched.get(index):
                track.follow(diver, now)
                seen.append(track.last)
        boxes = np.reshape([diver.box for diver in seen], (-1, 4))
        for track in self._tracks:
            if track.seen_at < now and box_iou(np.array([track.last.box]), boxes).any():
                track.hidden_at = now
        return seen
