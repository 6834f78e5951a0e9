"""Decide which of the things that look like a ball is the ball, and follow it.

Each such thing is a *candidate*, with a motion filter of its own. A false detection therefore
starts a candidate, and does not move the ball. A candidate gains *support* when it is detected, and
loses it when a camera looks at its place and sees nothing. The ball is the candidate that clearly
beats all the others. If none does, the ball is unknown.

The field tracker calls these steps for each frame, since it keeps the time and the odometry. Times
are seconds on its clock.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nao_detector_ros.field.ball.motion import POSITION, VELOCITY, BallFilter, Correction, Sighting
from nao_detector_ros.field.ball.settings import BallSettings
from nao_detector_ros.field.ground import GroundPosition, GroundView
from onboard_common.arrays import Array
from onboard_common.detection.matching import match_greedily


@dataclass(frozen=True)
class TrackedBall:
    """The ball tracker's output. BallTrack.msg explains the fields."""

    position: GroundPosition
    velocity: tuple[float, float] | None
    velocity_covariance: tuple[float, float, float, float]
    unseen_time: float


class Candidate:
    """One thing that may be the ball. It begins with a sighting at `time`."""

    def __init__(self, first: Sighting, score: float, time: float, settings: BallSettings) -> None:
        self._settings = settings
        self.motion = BallFilter(first, settings)
        self._last_covariance = first.covariance
        self.first_seen_at = time
        self.last_seen_at = time
        self.support = 0.0
        self.is_confirmed = False
        self._has_rolled = False
        self.add_support(score)

    def add_support(self, score: float) -> None:
        """Count a frame that showed this candidate with a `score`. A miss has the score 0."""
        self.support += self._settings.support_smoothing * (score - self.support)
        self.is_confirmed |= self.support >= self._settings.confirm_support

    def predict(self, seconds: float, ego_motion: Array | None, time: float) -> None:
        """Move on by `seconds` to `time`, and into the ground frame of that time."""
        self.motion.predict(seconds, ego_motion, time - self.last_seen_at)
        if ego_motion is not None:
            rotation = ego_motion[:2, :2]
            self._last_covariance = rotation @ self._last_covariance @ rotation.T

    def correct(self, sighting: Sighting, correction: Correction, time: float) -> None:
        """Take in a sighting of this candidate, from a frame that was taken at `time`."""
        self.motion.accept(correction)
        self._last_covariance = sighting.covariance
        self.last_seen_at = max(self.last_seen_at, time)
        if not self._has_rolled and (velocity := self.as_ball(self.last_seen_at).velocity):
            self._has_rolled = math.hypot(*velocity) > self._settings.rolling_speed

    def beats(self, other: "Candidate") -> bool:
        """Return whether this candidate is clearly more likely to be the ball than the other."""
        # If one appeared only after the other had vanished, they may be one ball that has moved.
        if self.first_seen_at > other.last_seen_at:
            return self._replaces(other)
        if other.first_seen_at > self.last_seen_at:
            return not other._replaces(self)
        return self._credit > self._settings.rival_ratio * other._credit

    def _replaces(self, vanished: "Candidate") -> bool:
        """Return whether this is the ball now. The longer the other is gone, the less it takes."""
        settings = self._settings
        not_kicked = math.exp(-settings.kick_rate * (self.last_seen_at - vanished.last_seen_at))
        return self.support >= min(settings.replace_support, not_kicked * vanished.support)

    @property
    def _credit(self) -> float:
        return self.support * (self._settings.rolling_bonus if self._has_rolled else 1)

    def as_ball(self, time: float) -> TrackedBall:
        """Return the candidate as it is published at `time`."""
        settings = self._settings
        state, covariance = self.motion.estimate()
        x, y, velocity_x, velocity_y, _ = state.tolist()
        unseen_time = time - self.last_seen_at
        # The filter considers a kick only when it sees the ball again. One may have happened.
        kick_probability = 1 - math.exp(-settings.kick_rate * unseen_time)
        kick_variance = kick_probability * (settings.kick_speed_stddev * unseen_time) ** 2 / 3
        position_covariance = (
            covariance[POSITION, POSITION]
            + settings.bias_share * self._last_covariance
            + kick_variance * np.eye(2)
        )
        velocity_covariance = covariance[VELOCITY, VELOCITY]
        has_velocity = (
            np.trace(velocity_covariance) < settings.max_velocity_stddev**2
            and unseen_time <= settings.max_kick_age
        )
        return TrackedBall(
            position=GroundPosition(x, y, tuple(position_covariance.ravel().tolist())),
            velocity=(velocity_x, velocity_y) if has_velocity else None,
            velocity_covariance=tuple(velocity_covariance.ravel().tolist()),
            unseen_time=unseen_time,
        )


class BallTracker:
    """Keeps the candidates. For each frame call `predict`, `correct` and `count_misses`."""

    def __init__(self, settings: BallSettings | None = None) -> None:
        self._settings = settings or BallSettings()
        self._candidates: list[Candidate] = []

    def shift_times(self, seconds: float) -> None:
        """Move to a clock that is `seconds` ahead. The candidates keep their ages."""
        for each in self._candidates:
            each.first_seen_at += seconds
            each.last_seen_at += seconds

    def ball(self, time: float) -> TrackedBall | None:
        """Return the ball at the tracker's `time`, or None if it is unknown."""
        confirmed = [each for each in self._candidates if each.is_confirmed]
        for candidate in confirmed:
            if all(candidate.beats(other) for other in confirmed if other is not candidate):
                ball = candidate.as_ball(time)
                xx, _, _, yy = ball.position.covariance
                return ball if xx + yy < self._settings.max_position_stddev**2 else None
        return None

    def candidates(self, time: float) -> list[GroundPosition]:
        """Return the position of each confirmed candidate, nearest first."""
        positions = [each.as_ball(time).position for each in self._candidates if each.is_confirmed]
        return sorted(positions, key=lambda position: position.range)

    def predict(self, seconds: float, ego_motion: Array | None, time: float, memory: float) -> None:
        """Move on by `seconds` to `time`, and forget what was unseen for `memory` seconds."""
        self._candidates = [each for each in self._candidates if time - each.last_seen_at <= memory]
        for each in self._candidates:
            each.predict(seconds, ego_motion, time)

    def correct(
        self, sightings: list[Sighting], scores: list[float], time: float
    ) -> list[Candidate]:
        """Give each sighting of a frame to its candidate or to a new one, and return those.

        The frame was taken at `time`. The likeliest pair is matched first.
        """
        settings, candidates = self._settings, self._candidates
        corrections = {
            (row, column): each.motion.try_sighting(sighting, max(time - each.last_seen_at, 0))
            for row, sighting in enumerate(sightings)
            for column, each in enumerate(candidates)
        }
        # Weighting by support keeps a stray candidate beside the ball from taking its sightings.
        pairs = (
            (-each.likelihood * candidates[column].support, row, column)
            for (row, column), each in corrections.items()
            if each.likelihood > settings.new_ball_density
        )
        columns = {row: column for _, row, column in match_greedily(pairs)}
        seen = []
        for row, (sighting, score) in enumerate(zip(sightings, scores, strict=True)):
            if row in columns:
                candidate = candidates[columns[row]]
                candidate.correct(sighting, corrections[row, columns[row]], time)
                candidate.add_support(score)
            else:
                candidate = Candidate(sighting, score, time, settings)
                candidates.append(candidate)
            seen.append(candidate)
        candidates.sort(key=lambda each: -each.support)
        del candidates[settings.max_candidates :]
        return seen

    def count_misses(
        self, seen: list[Candidate], view: GroundView, is_hidden: Callable[[float, float], bool]
    ) -> None:
        """Lower the support of each candidate that the camera should have `seen`, but did not.

        `is_hidden(range, angle)` says whether a robot covers that place of the `view`.
        """
        for each in self._candidates[:]:
            if each in seen:
                continue
            x, y = each.motion.estimate()[0][POSITION].tolist()
            place = view.polar(x, y)
            if self._is_well_inside(view, *place) and not is_hidden(*place):
                each.add_support(0)
                if each.support < self._settings.min_support:
                    self._candidates.remove(each)

    def _is_well_inside(self, view: GroundView, distance: float, angle: float) -> bool:
        margin = self._settings.view_margin
        # The image's upper and lower borders are straight lines on the ground, and not arcs.
        ahead = distance * math.cos(angle)
        is_in_range = view.min_range * (1 + margin) < ahead < view.max_range * (1 - margin)
        return is_in_range and abs(angle) < view.half_angle - margin
