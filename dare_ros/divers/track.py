"""What is known of one diver: where they are, how far, and in what colours."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dare_ros.divers.in_view import FAIR_SCORE, Diver, share_in, size_of
from dare_ros.divers.poses import Turn
from dare_ros.divers.specks import MIN_MASS, Specks
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of

MAX_UNSEEN_SECONDS, MAX_HIDDEN_SECONDS = 3.0, 12.0  # out of view, and behind another diver
# Seconds in which each follows what is measured.
BOX_MEMORY, VELOCITY_MEMORY, SPEED_MEMORY = 0.15, 1.0, 0.3
RANGE_MEMORY, COLOUR_MEMORY = 0.5, 10.0
SHRINKING, DRIFTING = 1.0, 0.5  # of a box that overlaps another, and of one that is not seen
SCORE_RISE, SCORE_FADE = 0.3, 4.0
MAX_COLOUR_STEP = 0.5  # seconds for which one look at their colours may count
AWAY_SECONDS = 0.5
TRIAL_SECONDS = 0.5  # unseen, for a track with no id yet
MIN_GAP = 0.8  # metres between the middles of divers who overlap
EDGE = 0.15  # box sizes by which a diver may stick out of their box, and more each second unseen
COASTING = 2.0  # seconds for which an unseen diver is taken to swim on
HIDING = 0.375  # of a box's sides: how far from its centre a hidden diver may be
COVERED = 0.3  # the share of a box that lies in another


def _gain(seconds: float, memory: float) -> float:
    return 1 - math.exp(-seconds / memory)


class Track:
    """Times are seconds. `own` is the weight of each of a frame's specks that is this diver's."""

    def __init__(self, diver: Diver, now: float) -> None:
        self.last, self.seen_at = diver, now
        self.range: float | None = None  # metres
        self._range_step = 0.0
        self.colours: Array | None = None
        self._coloured_at = now
        self.speed: float | None = None  # of its specks, while another diver is near
        self._centre, self._sides = np.array(centre_of(diver.box)), _sides_of(diver.box)
        self._velocity = np.zeros(2)  # pixels a second
        self._hidden_at, self._best_score, self._looks, self._turn = -math.inf, 0.0, 0, Turn()

    @property
    def box(self) -> Box:
        """Where the diver is thought to be now."""
        (x, y), (width, height) = self._centre.tolist(), self._sides.tolist()
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    def is_alive(self, now: float) -> bool:
        if self.last.track_id is None:
            return now - self.seen_at <= TRIAL_SECONDS
        is_recent = now - max(self.seen_at, self._hidden_at) <= MAX_UNSEEN_SECONDS
        return is_recent and now - self.seen_at <= MAX_HIDDEN_SECONDS

    def was_away(self, now: float) -> bool:
        """Neither seen nor behind another diver, for so long that someone else may have come."""
        return now - max(self.seen_at, self._hidden_at) > AWAY_SECONDS

    def unseen(self, now: float) -> float:
        return min(now - self.seen_at, MAX_UNSEEN_SECONDS)

    def likelihood(self, specks: Specks, now: float) -> Array:
        box = self.box
        edge = EDGE * (1 + self.unseen(now)) * size_of(box)
        return specks.likelihood(box, edge, self.colours, self.range, self.speed)

    def predict(self, now: float, step: float) -> None:
        self._centre += step * self._velocity * math.exp((self.seen_at - now) / COASTING)

    def follow(self, diver: Diver, now: float, is_alone: bool) -> None:
        if (step := now - self.seen_at) > 0:
            # A box also jumps when it takes in a second diver, which is no motion.
            error, most = centre_of(diver.box) - self._centre, size_of(diver.box) / 2
            self._velocity += _gain(step, VELOCITY_MEMORY) * (error / step).clip(-most, most)
            self._centre += _gain(step, BOX_MEMORY) * error
            growth = _sides_of(diver.box) - self._sides
            shrinking = _gain(step, BOX_MEMORY if is_alone else SHRINKING)
            self._sides += np.where(growth > 0, _gain(step, BOX_MEMORY), shrinking) * growth
        else:
            self._centre, self._sides = np.array(centre_of(diver.box)), _sides_of(diver.box)
        self._best_score = max(self._best_score, diver.score)
        is_fair = diver.score >= FAIR_SCORE
        goal, memory = (self._best_score, SCORE_RISE) if is_fair else (diver.score, SCORE_FADE)
        fading = self.last.score + _gain(step, memory) * (goal - self.last.score)
        is_turning, score = self._turn.update(diver.heading, now), max(diver.score, fading)
        self.last = replace(diver, score=score, track_id=self.last.track_id, is_turning=is_turning)
        self.seen_at = now

    def coast(self, seen: Sequence["Track"], centre: Array | None, now: float, step: float) -> None:
        """With no box: toward the `centre` of its specks, and along with whoever hides it."""
        if centre is not None:
            self._centre += _gain(step, DRIFTING) * (centre - self._centre)
        covers = [each.last.box for each in seen if not each.is_behind(self, 0)]
        for cover in [box for box in covers if share_in(self.box, box) > COVERED][:1]:
            self._hidden_at, reach = now, HIDING * _sides_of(cover)
            self._centre = self._centre.clip(centre_of(cover) - reach, centre_of(cover) + reach)

    def is_behind(self, other: "Track", share: float = COVERED) -> bool:
        """By their ranges, and with more than that share of its box covered."""
        is_further = self.range is not None and other.range is not None and self.range > other.range
        return is_further and share_in(self.box, other.box) > share

    def learn_range(self, metres: float | None, step: float) -> None:
        self._range_step = 0.0
        if metres:
            before = self.range or metres
            self.range = before * (metres / before) ** _gain(step, RANGE_MEMORY)
            self._range_step = self.range - before

    def learn_speed(self, speed: float | None, step: float) -> None:
        if speed is not None:
            before = speed if self.speed is None else self.speed
            self.speed = before + _gain(step, SPEED_MEMORY) * (speed - before)

    def stay_behind(self, other: "Track") -> None:
        """What is seen of a covered diver says little of their range, so it follows the other's."""
        if self.range and other.range and self.is_behind(other):
            self.range = max(self.range + other._range_step, other.range + MIN_GAP)

    def exchange_ids(self, other: "Track") -> None:
        own, others = self.last.track_id, other.last.track_id
        self.last, other.last = (
            replace(self.last, track_id=others),
            replace(other.last, track_id=own),
        )
        self.colours, other.colours = other.colours, self.colours

    def learn_colours(self, specks: Specks, own: Array, others: Sequence[Box], now: float) -> None:
        """Once it has some, only from specks that lie in no other diver's box."""
        clear = own * np.all([~specks.inside(box) for box in others if self._looks], 0)
        if (mass := clear.sum()) >= MIN_MASS:
            self._looks, shown = self._looks + 1, specks.histogram(clear)
            step, self._coloured_at = min(now - self._coloured_at, MAX_COLOUR_STEP), now
            gain = max(1 / self._looks, _gain(step, COLOUR_MEMORY)) * mass / own.sum()
            before = shown if self.colours is None else self.colours
            self.colours = before + gain * (shown - before)


def _sides_of(box: Box) -> Array:
    return np.subtract(box[2:], box[:2], dtype=float)
