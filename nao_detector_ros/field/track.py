"""One tracked robot: a constant-velocity Kalman filter, and votes on what the robot looks like.

The filter's state is (x, y, vx, vy) in the ground frame, in metres and metres a second.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nao_detector_ros.field.ground import GroundPosition
from nao_detector_ros.field.tracker_settings import TrackerSettings
from onboard_common.arrays import Array

# The tracker uses the constants of RobotBox.msg, where 0 is an unknown jersey, team or posture.
# They are not the detector's numbers in detection/classes.py; results.py has the messages' codes.
UNKNOWN_CODE = 0

# A measurement beyond these limits is a fault of whoever published it.
MAX_VALID_RANGE = 150.0  # metres
MAX_VALID_VARIANCE = 1e4  # square metres
MAX_VALID_CORRELATION_SQUARED = 1.00005  # 1, with room for rounding to float32


class Attributes(NamedTuple):
    """What a robot looks like, as the constants of RobotBox.msg."""

    jersey: int = UNKNOWN_CODE
    team: int = UNKNOWN_CODE
    posture: int = UNKNOWN_CODE


NO_ATTRIBUTES = Attributes()


@dataclass(frozen=True)
class Measurement:
    """The tracker's input: one robot or ball as one frame showed it."""

    position: GroundPosition
    score: float
    attributes: Attributes = NO_ATTRIBUTES

    def is_valid(self) -> bool:
        """Return whether the numbers are finite and the covariance is a possible one."""
        xx, xy, yx, yy = self.position.covariance
        return (
            self.position.range < MAX_VALID_RANGE
            and 0 <= xx < MAX_VALID_VARIANCE
            and 0 <= yy < MAX_VALID_VARIANCE
            and (xy * xy + yx * yx) / 2 <= MAX_VALID_CORRELATION_SQUARED * xx * yy
            and math.isfinite(self.score)
        )

    def with_added_variance(self, variance: float) -> "Measurement":
        """Return a copy that is less certain by `variance` square metres in x and in y."""
        xx, xy, yx, yy = self.position.covariance
        position = replace(self.position, covariance=(xx + variance, xy, yx, yy + variance))
        return replace(self, position=position)


@dataclass(frozen=True)
class TrackedRobot:
    """The tracker's output: one robot in the list. RobotTrack.msg explains the fields."""

    track_id: int
    position: GroundPosition
    velocity: tuple[float, float] | None  # None while the track is new
    velocity_covariance: tuple[float, float, float, float]
    attributes: Attributes
    score: float
    unseen_time: float


class MotionModel:
    """The matrices of one prediction step. They are computed once, and used for every track.

    Two things change in `seconds`: each robot walks on, and the ground frame moves under the
    observing robot. `ego_motion` is that second change, of shape (3, 3), or None if it is unknown.
    """

    def __init__(self, seconds: float, ego_motion: Array | None, settings: TrackerSettings) -> None:
        if ego_motion is None:
            ego_motion = np.eye(3)
            shift_variance = turn_variance = settings.unknown_motion_noise * seconds
        else:
            walked = math.hypot(*ego_motion[:2, 2])
            turned = abs(math.atan2(ego_motion[1, 0], ego_motion[0, 0]))
            shift_variance = settings.odometry_noise * walked
            turn_variance = settings.odometry_noise * turned
        self.rotation: Array = ego_motion[:2, :2]
        self.shift = np.append(ego_motion[:2, 2], (0, 0))
        self.turn_variance = turn_variance

        # There are two transition matrices: one keeps the velocity, and the other lets it decay.
        self.walking = _kronecker([[1, seconds], [0, 1]], self.rotation)
        decay = math.exp(-seconds / settings.coast_time)
        coasted = settings.coast_time * (1 - decay)
        self.coasting = _kronecker([[1, coasted], [0, decay]], self.rotation)

        # The usual process noise of white acceleration, plus the doubt about our own step.
        integrals = [[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]
        self.process_noise = settings.acceleration_noise * _kronecker(integrals, np.eye(2))
        self.process_noise[(0, 1), (0, 1)] += shift_variance


class FadingVote:
    """A majority vote over recent frames, in which each vote fades to 1/e in `fade_time` s."""

    def __init__(self, fade_time: float, settings: TrackerSettings) -> None:
        self._fade_time = fade_time
        self._settings = settings
        self._weights: dict[int, float] = {}

    def add(self, value: int, seconds: float) -> int:
        """Age the votes by `seconds`, and add one for `value`. Return the winner, if any, or 0."""
        fading = math.exp(-seconds / self._fade_time)
        weights = self._weights = {each: weight * fading for each, weight in self._weights.items()}
        if value != UNKNOWN_CODE:
            weights[value] = weights.get(value, 0) + 1
        majority = self._settings.vote_majority * sum(weights.values())
        needed = max(majority, self._settings.min_vote_weight)
        return next((each for each, weight in weights.items() if weight > needed), UNKNOWN_CODE)


class Track:
    """Everything that the tracker knows about one robot. Times are seconds on its clock.

    A track begins at `point`, shape (2,), whose covariance is `noise`, shape (2, 2). It is
    *tentative* until it has enough hits. It then gets an id, and is *confirmed* and published.
    """

    def __init__(
        self, point: Array, noise: Array, score: float, time: float, settings: TrackerSettings
    ) -> None:
        self._settings = settings
        self.state: Array = np.append(point, (0, 0))
        self.covariance: Array = settings.initial_speed_stddev**2 * np.eye(4)
        self.covariance[:2, :2] = noise
        self._typical_noise = noise  # the covariance of the last few measurements

        self.track_id = 0  # 0 while the track is tentative
        self.hits = 0
        self.first_seen_at = time
        self.last_seen_at = time
        self.missed_time = 0.0  # seconds in plain view since the last hit

        self.score = score
        self.attributes = NO_ATTRIBUTES
        self._jersey_vote = FadingVote(settings.jersey_vote_time, settings)
        self._team_vote = FadingVote(settings.jersey_vote_time, settings)
        self._posture_vote = FadingVote(settings.posture_vote_time, settings)

    @property
    def is_confirmed(self) -> bool:
        return self.track_id != 0

    @property
    def xy(self) -> tuple[float, float]:
        x, y = self.state[:2].tolist()
        return x, y

    @property
    def bias_covariance(self) -> Array:
        """The position error, shape (2, 2), that averaging more frames does not remove."""
        return self._settings.bias_share * self._typical_noise

    def predict(self, model: MotionModel, time: float) -> None:
        """Run the Kalman prediction up to `time`, and move into the ground frame of that time."""
        # A robot that has been out of sight may have stopped or turned, so its estimate slows
        # down. Its covariance still grows as if it walked on.
        is_coasting = time - self.last_seen_at > self._settings.coast_after
        self.state = (model.coasting if is_coasting else model.walking) @ self.state + model.shift
        # An error in our own turn moves a robot sideways, in proportion to its distance.
        sideways = np.array([-self.state[1], self.state[0], 0, 0])
        turn_noise: Array = model.turn_variance * sideways * sideways[:, None]
        self.covariance = (
            model.walking @ self.covariance @ model.walking.T + model.process_noise + turn_noise
        )
        self._typical_noise = model.rotation @ self._typical_noise @ model.rotation.T

    def correct(self, point: Array, noise: Array, measurement_matrix: Array) -> None:
        """Run the Kalman update with a measured `point` (2,) and its covariance `noise` (2, 2).

        `measurement_matrix`, shape (2, 4), maps the state to the point that it predicts.
        """
        cross_covariance: Array = self.covariance @ measurement_matrix.T
        innovation_covariance = measurement_matrix @ cross_covariance + noise
        gain: Array = cross_covariance @ np.linalg.inv(innovation_covariance)
        self.state = self.state + gain @ (point - measurement_matrix @ self.state)
        covariance: Array = self.covariance - gain @ cross_covariance.T
        self.covariance = (covariance + covariance.T) / 2
        # A precise measurement gets the larger weight. Otherwise the upper camera's vague view of
        # a near robot would widen the ellipse that the lower camera has earned.
        typical = np.trace(self._typical_noise)
        weight = typical / (typical + np.trace(noise))
        self._typical_noise = self._typical_noise + weight * (noise - self._typical_noise)

    def record_hit(self, measurement: Measurement, time: float) -> None:
        """Count a detection of this robot, and take in its score, jersey, team and posture."""
        seconds = max(time - self.last_seen_at, self._settings.min_vote_interval)
        jersey, team, posture = measurement.attributes
        self.attributes = Attributes(
            self._jersey_vote.add(jersey, seconds),
            self._team_vote.add(team, seconds),
            self._posture_vote.add(posture, seconds),
        )
        self.score += self._settings.score_smoothing * (measurement.score - self.score)
        self.hits += 1
        self.last_seen_at = max(time, self.last_seen_at)
        self.missed_time = 0.0

    def as_robot(self, time: float) -> TrackedRobot:
        """Return the track as it is published at `time`."""
        x, y, velocity_x, velocity_y = self.state.tolist()
        covariance = self.covariance[:2, :2] + self.bias_covariance
        has_velocity = self.last_seen_at - self.first_seen_at >= self._settings.min_velocity_age
        return TrackedRobot(
            track_id=self.track_id,
            position=GroundPosition(x, y, tuple(covariance.ravel().tolist())),
            velocity=(velocity_x, velocity_y) if has_velocity else None,
            velocity_covariance=tuple(self.covariance[2:, 2:].ravel().tolist()),
            attributes=self.attributes,
            score=self.score,
            unseen_time=time - self.last_seen_at,
        )


def _kronecker(weights: list[list[float]], block: Array) -> Array:
    """Return `np.kron(weights, block)` for two 2 x 2 matrices, at a fraction of its cost."""
    return np.asarray(np.array(weights)[:, None, :, None] * block[:, None]).reshape(4, 4)
