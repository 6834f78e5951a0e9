"""Estimate by how much the images' stamps are later than those of their poses.

If they are late, a turning camera's pose has turned too far, by its rate times the delay. The
field's heading then seems to follow that rate. The slope of one against the other is the delay.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nao_detector_ros.field.sizes import Gaussian


@dataclass(frozen=True)
class DelaySettings:
    """Which samples are compared, and when a delay is believed."""

    # Only changes between samples so many seconds apart are used, since odometry drifts.
    min_gap: float = 0.4
    max_gap: float = 1.5
    min_pairs: int = 15
    min_rate_change: float = 0.1  # radians a second; a steadier camera shows no delay
    heading_stddev: float = 0.005  # radians; a change that misses by much more is an outlier
    iterations: int = 8
    max_stddev: float = 0.01  # seconds; a less exact estimate is unknown
    significance: float = 4.0  # the standard deviations by which a real delay differs from 0


SETTINGS = DelaySettings()


class HeadingSample(NamedTuple):
    """What one frame says."""

    seconds: float
    heading: float  # of the field's lines, in radians, up to quarter turns
    rate: float  # of the camera's yaw, in radians a second


def estimate_delay(cameras: Sequence[Sequence[HeadingSample]]) -> Gaussian | None:
    """Return the delay in seconds from each camera's samples in time order, if they show it."""
    changes = np.array([each for samples in cameras for each in _changes(samples)]).reshape(-1, 2)
    if len(changes) < SETTINGS.min_pairs or changes[:, 1].std() < SETTINGS.min_rate_change:
        return None
    headings, rates = changes.T
    weights = np.ones(len(changes))
    for _ in range(SETTINGS.iterations):  # a line with an intercept, by reweighted least squares
        x, y = (each - weights @ each / weights.sum() for each in (rates, headings))
        delay = (weights * x) @ y / ((weights * x) @ x)
        misses = np.abs(y - delay * x)
        scale = max(1.5 * float(np.median(misses)), SETTINGS.heading_stddev)
        weights = 1 / (1 + (misses / (2 * scale)) ** 2)
    # Each sample is in two pairs, so only half of them are independent.
    stddev = scale * math.sqrt(2 / ((weights * x) @ x))
    return Gaussian(float(delay), stddev) if stddev <= SETTINGS.max_stddev else None


def is_significant(delay: Gaussian) -> bool:
    """Return whether an estimate shows that the stamps are wrong."""
    return abs(delay.mean) > SETTINGS.significance * delay.stddev


def _changes(samples: Sequence[HeadingSample]) -> list[tuple[float, float]]:
    """Return the change of heading and of rate from each sample to the first one far enough on."""
    changes, later = [], iter(samples)
    second = next(later, None)
    for first in samples:
        while second and second.seconds - first.seconds < SETTINGS.min_gap:
            second = next(later, None)
        if second and second.seconds - first.seconds <= SETTINGS.max_gap:
            turn = math.remainder(second.heading - first.heading, math.pi / 2)
            changes.append((turn, second.rate - first.rate))
    return changes
