"""Estimate one ball's position and velocity with a multiple-hypothesis Kalman filter.

A ball rests or rolls smoothly for seconds, and then changes its velocity in an instant. One Kalman
filter cannot be both steady and quick. So several run side by side, each for one *hypothesis*:
that the ball rests, or that it has rolled since a kick at some moment. Every detection adds the
hypothesis of a kick just before it, and weights each hypothesis by how well it predicted that
detection. The estimate is the weighted mean.

A state is (x, y, vx, vy, deceleration) in the ground frame, in metres and seconds.
"""

import math
from typing import NamedTuple

import numpy as np

from nao_detector_ros.field.ball.settings import BallSettings
from onboard_common.arrays import Array

POSITION = slice(0, 2)
VELOCITY = slice(2, 4)
DECELERATION = 4
STATE_SIZE = 5
_IDENTITY = np.eye(2)
_WITHOUT_VELOCITY = np.array([1.0, 1, 0, 0, 1])
_TINY = 1e-12  # keeps a sum of weights, or a speed, from being zero


class Hypotheses(NamedTuple):
    """N weighted Gaussians over the state. A resting one has exactly no velocity."""

    weights: Array  # (N,)
    means: Array  # (N, 5)
    covariances: Array  # (N, 5, 5)

    @classmethod
    def join(cls, *groups: "Hypotheses") -> "Hypotheses":
        return cls(*(np.concatenate(arrays) for arrays in zip(*groups, strict=True)))

    @property
    def are_rolling(self) -> Array:
        """Whether each hypothesis is that of a rolling ball, shape (N,)."""
        return np.asarray(self.covariances[:, 2, 2] > 0)

    def select(self, rows: Array) -> "Hypotheses":
        return Hypotheses(self.weights[rows], self.means[rows], self.covariances[rows])

    def scaled(self, factors: Array | float) -> "Hypotheses":
        """Return the same Gaussians, with their weights multiplied by `factors`."""
        return Hypotheses(self.weights * factors, self.means, self.covariances)

    def merged(self) -> "Hypotheses":
        """Return the one Gaussian that has the weight, mean and covariance of all together."""
        shares = (self.weights + _TINY) / (self.weights + _TINY).sum()
        mean = shares @ self.means
        offsets = self.means - mean
        spreads = self.covariances + offsets[:, :, None] * offsets[:, None]
        covariance = np.einsum("n,nij->ij", shares, spreads)
        return Hypotheses(self.weights.sum(keepdims=True), mean[None], covariance[None])

    def stopped(self) -> "Hypotheses":
        """Return the same balls at rest."""
        covariances = self.covariances * _WITHOUT_VELOCITY * _WITHOUT_VELOCITY[:, None]
        return Hypotheses(self.weights, self.means * _WITHOUT_VELOCITY, covariances)


class Sighting(NamedTuple):
    """One detection of a ball, in the ground frame of the filter's time."""

    point: Array  # (2,)
    covariance: Array  # (2, 2), of its whole error
    delay: float = 0.0  # seconds by which its frame is older than the filter's time


class Correction(NamedTuple):
    """What a filter would become if a sighting were its ball's. See `BallFilter.try_sighting`."""

    likelihood: float  # of the sighting, per square metre
    hypotheses: Hypotheses
    jitter_share: float


class BallFilter:
    """The motion of one ball, which begins at a first sighting with an unknown velocity."""

    def __init__(self, first: Sighting, settings: BallSettings) -> None:
        self._settings = settings
        self._jitter_share = settings.jitter_share
        mean = np.array([*first.point, 0, 0, settings.deceleration])
        speed_variance = settings.kick_speed_stddev**2
        covariance = np.diag(
            [0, 0, speed_variance, speed_variance, settings.deceleration_stddev**2]
        )
        covariance[POSITION, POSITION] = self._jitter_share * first.covariance
        rolling = Hypotheses(np.array([0.5]), mean[None], covariance[None])
        self._hypotheses = Hypotheses.join(rolling.stopped(), rolling)

    def estimate(self) -> tuple[Array, Array]:
        """Return the state (5,) and its covariance (5, 5), over all hypotheses."""
        _, (mean,), (covariance,) = self._hypotheses.merged()
        return mean, covariance

    # Prediction

    def predict(self, seconds: float, ego_motion: Array | None, unseen_time: float) -> None:
        """Let the ball roll for `seconds`, and move into the ground frame of that time.

        `ego_motion`, shape (3, 3), is the change of that frame, or None if it is unknown.
        `unseen_time` is the seconds from the last sighting to the new time.
        """
        settings = self._settings
        hypotheses = self._rolled(seconds)
        if ego_motion is not None:
            hypotheses = self._in_new_frame(hypotheses, ego_motion)
        unwatched = min(max(unseen_time - settings.max_kick_age, 0), seconds)
        hypotheses.covariances[:, POSITION, POSITION] += (
            settings.unseen_noise * unwatched * _IDENTITY
        )
        self._hypotheses = hypotheses

    def _rolled(self, seconds: float) -> Hypotheses:
        """Return the hypotheses after `seconds` of slowing down. Some come to rest meanwhile."""
        weights, means, covariances = self._hypotheses
        # The velocity's uncertainty counts toward the speed, so that friction acts only as far as
        # its direction is known.
        variances = covariances[:, 2, 2] + covariances[:, 3, 3]
        speeds = np.sqrt((means[:, VELOCITY] ** 2).sum(1) + variances)
        directions = means[:, VELOCITY] / (speeds[:, None] + _TINY)
        times_to_stop = speeds / np.maximum(means[:, DECELERATION], _TINY)
        times = np.minimum(times_to_stop, seconds)[:, None]

        transitions = np.tile(np.eye(STATE_SIZE), (len(weights), 1, 1))
        transitions[:, (0, 1), (2, 3)] = times
        transitions[:, POSITION, DECELERATION] = -directions * times**2 / 2
        transitions[:, VELOCITY, DECELERATION] = -directions * times
        means = np.einsum("nij,nj->ni", transitions, means)
        covariances = transitions @ covariances @ transitions.transpose(0, 2, 1)
        # The usual process noise of white acceleration.
        noise = self._settings.acceleration_noise
        covariances[:, (0, 1), (0, 1)] += noise * times**3 / 3
        covariances[:, (0, 1, 2, 3), (2, 3, 0, 1)] += noise * times**2 / 2
        covariances[:, (2, 3), (2, 3)] += noise * times

        rolled = Hypotheses(weights, means, covariances)
        rolls_on = times_to_stop > seconds
        going = rolls_on * math.exp(-self._settings.stop_rate * seconds)
        resting = rolled.scaled(1 - going).stopped().merged()
        return Hypotheses.join(resting, rolled.scaled(going).select(rolls_on))

    def _in_new_frame(self, hypotheses: Hypotheses, ego_motion: Array) -> Hypotheses:
        """Take out the observing robot's own step, and add the doubt about that step."""
        transform = np.eye(STATE_SIZE)
        transform[POSITION, POSITION] = transform[VELOCITY, VELOCITY] = ego_motion[:2, :2]
        means = hypotheses.means @ transform.T
        means[:, POSITION] += ego_motion[:2, 2]
        covariances = transform @ hypotheses.covariances @ transform.T

        walked = math.hypot(*ego_motion[:2, 2])
        turned = abs(math.atan2(ego_motion[1, 0], ego_motion[0, 0]))
        # An error in our own turn moves the ball sideways, in proportion to its distance.
        sideways = means[:, (1, 0)] * (-1, 1)
        doubt = walked * _IDENTITY + turned * sideways[:, :, None] * sideways[:, None]
        covariances[:, POSITION, POSITION] += self._settings.odometry_noise * doubt
        return Hypotheses(hypotheses.weights, means, covariances)

    # Correction

    def try_sighting(self, sighting: Sighting, unseen_time: float) -> Correction:
        """Return how well a sighting fits, and what it would teach. The filter does not change.

        `unseen_time` is the seconds since the last sighting. Pass the result to `accept` if the
        sighting turns out to be this ball's.
        """
        settings = self._settings
        not_kicked = math.exp(-settings.kick_rate * unseen_time)
        present = self._hypotheses
        kicked = self._kicked(min(unseen_time, settings.max_kick_age)).scaled(1 - not_kicked)
        prior = Hypotheses.join(present.scaled(not_kicked), kicked)
        noise = self._jitter_share * sighting.covariance
        corrected, mahalanobis_squared = _kalman_update(prior, sighting, noise)

        # The sighting may be misplaced, as that of a half-hidden ball is. It then teaches nothing.
        best = present.weights.argmax(keepdims=True)
        unmoved = present.select(best).scaled(settings.outlier_density)

        # In two dimensions, the squared Mahalanobis distance is 2 on average if the noise is right.
        ratio = min(present.weights @ mahalanobis_squared[:-1] / 2, settings.max_jitter_ratio)
        share = self._jitter_share * (1 + settings.jitter_smoothing * (ratio - 1))
        share = min(max(share, settings.min_jitter_share), 1)

        # The errors that stay in one camera change when the other camera takes over. So whether a
        # sighting is this ball's is judged by its whole covariance.
        likelihood = _kalman_update(prior, sighting, sighting.covariance)[0].weights.sum()
        return Correction(float(likelihood), Hypotheses.join(corrected, unmoved), share)

    def accept(self, correction: Correction) -> None:
        """Take in a sighting that `try_sighting` has just tried, and keep the best hypotheses."""
        hypotheses = correction.hypotheses
        kept = hypotheses.select(np.argsort(-hypotheses.weights)[: self._settings.max_hypotheses])
        self._hypotheses = kept.scaled(1 / kept.weights.sum())
        self._jitter_share = correction.jitter_share

    def _kicked(self, seconds: float) -> Hypotheses:
        """Return the hypothesis that the ball was kicked at some moment of the last `seconds`."""
        present = self._hypotheses.merged()
        lost_way = present.means[0, VELOCITY] * seconds  # the most that it has not rolled after all
        kicked = present.stopped()
        mean, covariance = kicked.means[0], kicked.covariances[0]
        mean[POSITION] -= lost_way / 2
        # These are the moments of (new velocity - old velocity) x age, for an evenly spread age.
        spread = self._settings.kick_speed_stddev**2 * _IDENTITY
        covariance[POSITION, POSITION] += (
            spread * seconds**2 / 3 + np.outer(lost_way, lost_way) / 12
        )
        covariance[POSITION, VELOCITY] = covariance[VELOCITY, POSITION] = spread * seconds / 2
        covariance[VELOCITY, VELOCITY] = spread
        # Each roll learns its deceleration anew, starting from the last one's.
        mean[DECELERATION] = max(mean[DECELERATION], 0)
        covariance[DECELERATION] = covariance[:, DECELERATION] = 0
        covariance[DECELERATION, DECELERATION] = self._settings.deceleration_stddev**2
        return kicked


def _kalman_update(prior: Hypotheses, sighting: Sighting, noise: Array) -> tuple[Hypotheses, Array]:
    """Correct each hypothesis with a sighting whose error has the covariance `noise` (2, 2).

    Each weight is multiplied by the sighting's likelihood. The second result, shape (N,), is the
    sighting's squared Mahalanobis distance from each prediction.
    """
    # A delayed frame shows the ball where it was: at its position minus delay x velocity.
    delay = sighting.delay
    measurement_matrix = np.array([[1, 0, -delay, 0, 0], [0, 1, 0, -delay, 0]])
    innovations = sighting.point - prior.means @ measurement_matrix.T
    cross_covariances = prior.covariances @ measurement_matrix.T
    innovation_covariances = measurement_matrix @ cross_covariances + noise
    inverses = np.linalg.inv(innovation_covariances)
    gains = cross_covariances @ inverses
    means = prior.means + np.einsum("nij,nj->ni", gains, innovations)
    covariances = prior.covariances - gains @ cross_covariances.transpose(0, 2, 1)
    covariances = (covariances + covariances.transpose(0, 2, 1)) / 2

    mahalanobis_squared = np.einsum("ni,nij,nj->n", innovations, inverses, innovations)
    likelihoods = np.exp(-mahalanobis_squared / 2) * np.sqrt(np.linalg.det(inverses)) / math.tau
    return Hypotheses(prior.weights * likelihoods, means, covariances), mahalanobis_squared
