"""Keep each diver's id through bubbles, crossings and moments out of view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from dare_ros.divers.in_view import Diver, share_in, size_of
from dare_ros.divers.poses import Turn
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.detection.tracker import match_greedily

FAIR_SCORE = 0.3  # a box this sure keeps up its track's score
MAX_UNSEEN_SECONDS, MAX_HIDDEN_SECONDS = 3.0, 12.0  # out of view, and behind another diver
MAX_TRACKS = 64  # for stamps that stand still
RISE, FADE = 0.3, 4.0  # seconds in which a track's score returns to its best, and falls
VELOCITY_MEMORY, RANGE_MEMORY = 1.0, 0.5  # seconds
MAX_RANGE_STEP = 0.15  # in logs: a match on another diver must not drag the range along
# In box sizes: how far from its prediction a diver may be at once, and for each second unseen.
GATE, GATE_A_SECOND = 0.7, 0.5
MAX_RANGE_RATIO = 2.0
MAX_GROWTH = 1.1  # of a box, in logs; a faint one may change by a third of that
BEHIND = 1.25  # the ratio of ranges at which a box within another is surely a second diver
RANGE_UNIT = 0.25  # the change in log range that costs as much as a box size of distance
COVERED, NESTED = 0.3, 0.6  # shares of a box that lie in another
OWN_RANGE_SHARE = 0.08
HIDDEN_COST = 10.0  # a box that holds two divers shows the nearer one


def _gain(seconds: float, memory: float) -> float:
    return 1 - math.exp(-seconds / memory)


@dataclass(eq=False)
class _Track:
    track_id: int
    last: Diver
    seen_at: float  # seconds
    centre: Array  # where the diver is thought to be now
    log_range: float | None = None
    best_score: float = 0.0
    range_step: float = 0.0  # by which the latest match would change log_range
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # pixels a second
    cover: "_Track | None" = None  # the diver behind whom this one is
    hidden_at: float = -math.inf
    turn: Turn = field(default_factory=Turn)

    @property
    def box(self) -> Box:
        x, y = (self.centre - centre_of(self.last.box)).tolist()
        x0, y0, x1, y1 = self.last.box
        return x0 + x, y0 + y, x1 + x, y1 + y

    def is_alive(self, now: float) -> bool:
        is_recent = now - max(self.seen_at, self.hidden_at) <= MAX_UNSEEN_SECONDS
        return is_recent and now - self.seen_at <= MAX_HIDDEN_SECONDS

    def is_behind(self, other: "_Track") -> bool:
        if self.log_range is None or other.log_range is None:
            return size_of(self.last.box) < 0.8 * size_of(other.last.box)
        return self.log_range > other.log_range + 0.08

    def cost(self, diver: Diver, now: float) -> float:
        """Infinite if that cannot be this diver."""
        unseen = min(now - self.seen_at, MAX_UNSEEN_SECONDS)
        size, own = size_of(diver.box), size_of(self.last.box)
        distance = math.dist(centre_of(diver.box), self.centre) / max(size, own)
        growth, is_faint = abs(math.log(size / own)), diver.score < FAIR_SCORE
        if distance > GATE + GATE_A_SECOND * unseen or growth > MAX_GROWTH / (1 + 2 * is_faint):
            return math.inf
        if is_faint and self.cover:
            return math.inf
        cost = distance + 0.4 * growth + 0.15 * unseen - 0.3 * diver.score
        if self.log_range is None or not diver.position.range:
            return cost + 0.25
        change = abs(math.log(diver.position.range) - self.log_range)
        if diver.position.is_estimate or self.last.position.is_estimate:
            return cost + change
        if change > math.log(MAX_RANGE_RATIO) + 0.1 * unseen:
            return math.inf
        # Squared, so that the nearer of two stays the nearer even if both ranges have drifted.
        return cost + (change / RANGE_UNIT) ** 2 / 2

    def follow(self, diver: Diver, now: float) -> None:
        step, self.range_step = now - self.seen_at, 0.0
        if step > 0:
            # A box also jumps when it takes in a second diver, which is no motion.
            most = size_of(diver.box) / 2
            speed = (np.subtract(centre_of(diver.box), centre_of(self.last.box)) / step).clip(
                -most, most
            )
            self.velocity += _gain(step, VELOCITY_MEMORY) * (speed - self.velocity)
        if diver.position.range:
            measured = math.log(diver.position.range)
            before = measured if self.log_range is None else self.log_range
            reach = MAX_RANGE_STEP * max(step / RANGE_MEMORY, 1)
            self.range_step = _gain(step, RANGE_MEMORY) * min(max(measured - before, -reach), reach)
            self.log_range = before
        self.best_score = max(self.best_score, diver.score)
        is_fair = diver.score >= FAIR_SCORE
        goal, memory = (self.best_score, RISE) if is_fair else (diver.score, FADE)
        fading = self.last.score + _gain(step, memory) * (goal - self.last.score)
        is_turning, score = self.turn.update(diver.facing, now), max(diver.score, fading)
        self.last = replace(diver, score=score, track_id=self.track_id, is_turning=is_turning)
        self.seen_at, self.centre, self.cover = now, np.array(centre_of(diver.box)), None

    def coast(self, seen: Sequence["_Track"], now: float, step: float) -> None:
        """Behind another diver it goes on as it did, but within their box and along with them."""
        if self.cover not in seen:
            covers = (each for each in seen if share_in(self.box, each.box) > COVERED)
            self.cover = next(covers, None)
        if not self.cover:  # the diver may have stopped or turned back
            self.centre = self.centre + step * self.velocity * math.exp(self.seen_at - now)
            return
        box = np.reshape(self.cover.box, (2, 2))
        inset = (box[1] - box[0]) / 8
        self.centre = (self.centre + step * self.velocity).clip(box[0] + inset, box[1] - inset)
        self.hidden_at = now

    def settle_range(self, seen: Sequence["_Track"]) -> None:
        """Divers who overlap spoil each other's ranges, so they keep the gap that they had."""
        steps = [each.range_step for each in seen if share_in(self.box, each.box)]
        if self.log_range is not None and steps:
            shared = sum(steps) / len(steps)
            own = self.range_step if self in seen else shared
            self.log_range += shared + OWN_RANGE_SHARE * (own - shared)


def _is_part(diver: Diver, whole: Diver) -> bool:
    """Whether the box shows no more than some of a surer one's diver."""
    own, front = diver.position.range, whole.position.range
    is_behind = own and front and own > BEHIND * front
    return diver.score < whole.score and share_in(diver.box, whole.box) > NESTED and not is_behind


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

        `divers` come best first. A tracked diver's score falls only while their box is very faint.
        """
        now, step = stamp / 1e9, (stamp - self._stamp) / 1e9
        if step < 0 or size != self._size:
            self._tracks = []
        self._stamp, self._size = stamp, size
        self._tracks = [each for each in self._tracks if each.is_alive(now)]
        divers = [each for each in divers if not any(_is_part(each, other) for other in divers)]
        matched = self._match([each for each in divers if each.score >= least], self._tracks, now)

        def is_apart(diver: Diver) -> bool:
            """A part of a tracked diver, or a box around them and another, is no one new."""
            shares = (
                share_in(*boxes)
                for each in matched.values()
                for boxes in ((diver.box, each.box), (each.box, diver.box))
            )
            return max(shares, default=0) < NESTED

        faint = [each for each in divers if each.score < least and is_apart(each)]
        matched |= self._match(faint, [each for each in self._tracks if each not in matched], now)
        for diver in divers:
            if diver.score >= least and diver not in matched.values() and is_apart(diver):
                self._last_id += 1
                track = _Track(self._last_id, diver, now, np.array(centre_of(diver.box)))
                self._tracks, matched[track] = [*self._tracks[1 - MAX_TRACKS :], track], diver
        for track, diver in matched.items():
            track.follow(diver, now)
        for track in self._tracks:
            if track not in matched:
                track.coast([*matched], now, step)
        for track in self._tracks:
            track.settle_range([*matched])
        return [track.last for track in matched]

    @staticmethod
    def _match(divers: list[Diver], tracks: list[_Track], now: float) -> dict[_Track, Diver]:
        costs = [[track.cost(diver, now) for track in tracks] for diver in divers]

        def is_hidden(track: _Track, diver: Diver) -> bool:
            return track.cover is not None or any(
                not other.cover
                and track.is_behind(other)
                and share_in(other.box, diver.box) > NESTED
                for other in tracks
            )

        pairs = match_greedily(
            (cost + HIDDEN_COST * is_hidden(tracks[slot], divers[index]), index, slot)
            for index, row in enumerate(costs)
            for slot, cost in enumerate(row)
            if cost < math.inf
        )
        slots = {index: slot for _, index, slot in pairs}
        for first, second in combinations(slots, 2):
            one, other = slots[first], slots[second]
            if costs[first][other] + costs[second][one] < costs[first][one] + costs[second][other]:
                slots[first], slots[second] = other, one
        return {tracks[slot]: divers[index] for index, slot in sorted(slots.items())}
