"""One diver's track: where they are expected, what they look like, and how well a box fits them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dare_ros.divers.appearance import colour_distance, colours_of
from dare_ros.divers.boxes import cut_edges
from dare_ros.divers.findings import Diver
from dare_ros.divers.turns import TurnDetector
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of


@dataclass(frozen=True)
class TrackerSettings:
    """A noise is one standard deviation. Raising one makes the tracker rely less on that cue."""

    position_noise: float = 0.25
    """The share of a box's width or height by which it lies off its prediction."""
    position_drift: float = 0.5
    """How much `position_noise` grows for each second in which the diver is not seen."""
    shape_noise: float = 0.25
    """The change in the log of a box's width or height."""
    range_noise: float = 0.08
    """The change in the log of a range that stereo measured."""
    max_cue_cost: float = 12.0
    """The most that shape or range can cost, since a diver may stand up, and stereo may err."""
    colour_noise: float = 0.15
    """The distance between two colour histograms of one diver."""
    gate: float = 20.0
    """The highest cost of a match. Raising it keeps ids longer, and lets a stranger inherit one."""
    margin: float = 9.0
    """The cost by which a match must beat its rivals. Raising it gives more new and unknown ids."""
    confirmation_margin: float = 0.1
    """A track's id is published once it has scored this much over the threshold, as in ByteTrack.

    Raising it gives fewer fish an id, and leaves more far divers without one.
    """
    contact: float = 0.2
    """The share of the smaller of two boxes that lies in the other, from which they overlap."""
    duplicate: float = 0.6
    """The overlap from which an unmatched box is taken for a second box of the same diver."""
    max_unseen: float = 3.0
    """Seconds for which a track outlives its last sure box."""
    max_hidden: float = 6.0
    """Seconds for which it does so while another diver covers the place where it is expected."""
    memory: float = 0.4
    """Seconds over which velocity and appearance are averaged."""
    crowded_memory: float = 5.0
    """Replaces `memory` for appearance while another diver overlaps, and a box may show both."""
    score_memory: float = 0.15
    """Seconds over which the score falls. Raising it bridges weak frames, and keeps ghosts."""


def _sides(box: Box) -> Array:
    return np.asarray(np.subtract(box[2:], box[:2]).clip(1))


@dataclass(frozen=True, eq=False)
class Appearance:
    """What tells one diver from another, wherever in the picture they are."""

    log_sides: Array  # of the box's width and height
    cut: Array  # for each side, 1 if the picture's edge cuts it, so that it may be longer
    log_range: float | None  # by stereo; an estimate would only repeat the sides
    colours: Array

    @staticmethod
    def of(diver: Diver, picture: Array) -> "Appearance":
        """Measure a diver in a BGR picture."""
        edges = np.reshape(cut_edges(diver.box, (picture.shape[1], picture.shape[0])), (2, 2))
        metres = None if diver.position.is_estimate else diver.position.range
        log_range = math.log(metres) if metres else None
        return Appearance(
            np.log(_sides(diver.box)), 1.0 * edges.any(0), log_range, colours_of(picture, diver.box)
        )

    def cost(self, other: "Appearance", settings: TrackerSettings) -> float:
        """Return the squared Mahalanobis distance between the two."""
        growth = other.log_sides - self.log_sides
        # A side that the picture's edge cuts may really be longer, so that change is ignored.
        growth *= 1 - np.where(growth > 0, self.cut, other.cut)
        cost = min(float(np.square(growth / settings.shape_noise).sum()), settings.max_cue_cost)
        cost += (colour_distance(self.colours, other.colours) / settings.colour_noise) ** 2
        if self.log_range is not None and other.log_range is not None:
            error = (other.log_range - self.log_range) / settings.range_noise
            cost += min(error**2, settings.max_cue_cost)
        return cost

    def blended(self, newer: "Appearance", gain: float) -> "Appearance":
        """Return the next value of a moving average that gives `newer` the weight `gain`."""
        ranges = [each for each in (self.log_range, newer.log_range) if each is not None]
        return Appearance(
            self.log_sides + gain * (newer.log_sides - self.log_sides),
            self.cut + gain * (newer.cut - self.cut),
            ranges[0] + gain * (ranges[-1] - ranges[0]) if ranges else None,
            self.colours + gain * (newer.colours - self.colours),
        )


@dataclass(frozen=True, eq=False)
class Sighting:
    """One detected diver."""

    diver: Diver
    appearance: Appearance
    is_sure: bool


def _gain(seconds: float, memory: float) -> float:
    """Return the weight of a new value in an exponential moving average.

    Under stamps that stand still nothing could be forgotten, so nothing is remembered.
    """
    return 1 - math.exp(-seconds / memory) if seconds else 1.0


class Track:
    """Follows one diver at a constant velocity. Times are in seconds."""

    def __init__(
        self, track_id: int, first: Sighting, now: float, settings: TrackerSettings
    ) -> None:
        self._settings = settings
        self.diver = replace(first.diver, track_id=track_id)  # as last seen
        self.seen_at = self.sure_at = self.hidden_at = now
        self.best_score = first.diver.score
        self._appearance = first.appearance
        self._velocity = np.zeros(2)  # pixels a second
        self._turn = TurnDetector()

    def has_ended(self, now: float) -> bool:
        """Return whether the diver has been out of view, or hidden, for too long."""
        is_away = now - max(self.sure_at, self.hidden_at) > self._settings.max_unseen
        return is_away or now - self.sure_at > self._settings.max_hidden

    def predicted_box(self, now: float) -> Box:
        """Return the last box, moved on for at most a second."""
        x, y = (self._velocity * min(now - self.seen_at, 1.0)).tolist()
        x0, y0, x1, y1 = self.diver.box
        return x0 + x, y0 + y, x1 + x, y1 + y

    def motion_cost(self, sighting: Sighting, now: float) -> float:
        """Return the squared Mahalanobis distance of the box from its predicted place."""
        settings, box, expected = self._settings, sighting.diver.box, self.predicted_box(now)
        offsets = np.subtract(centre_of(box), centre_of(expected))
        noise = settings.position_noise + settings.position_drift * (now - self.seen_at)
        return float(np.square(offsets / np.maximum(_sides(box), _sides(expected)) / noise).sum())

    def appearance_cost(self, sighting: Sighting) -> float:
        """Return the squared Mahalanobis distance of the box's shape, colours and range."""
        return self._appearance.cost(sighting.appearance, self._settings)

    def update(self, sighting: Sighting, now: float, is_crowded: bool) -> None:
        """Take a matched box. The score rises at once, and falls smoothly."""
        settings, seconds = self._settings, now - self.seen_at
        diver, before = sighting.diver, self.diver
        if seconds:
            velocity = np.subtract(centre_of(diver.box), centre_of(before.box)) / seconds
            self._velocity += _gain(seconds, settings.memory) * (velocity - self._velocity)
        memory = settings.crowded_memory if is_crowded else settings.memory
        self._appearance = self._appearance.blended(sighting.appearance, _gain(seconds, memory))
        fallen = before.score + _gain(seconds, settings.score_memory) * (diver.score - before.score)
        self.diver = replace(
            diver,
            score=max(diver.score, fallen),
            track_id=before.track_id,
            is_turning=self._turn.update(diver.heading, now),
        )
        self.seen_at = now
        self.best_score = max(self.best_score, diver.score)
        if sighting.is_sure:
            self.sure_at = now
