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
    """Which samples are compared, and how a line is fitted to them."""

    # Only changes between samples so many seconds apart are used, since odometry drifts.
    min_gap: float = 0.8
    max_gap: float = 2.5
    min_pairs: int = 15
    min_rate_change: float = 0.1  # radians a second; a steadier camera shows no delay
    min_scatter: float = 0.2  # the least share of the headings' stated errors that is assumed
    iterations: int = 8


SETTINGS = DelaySettings()


class HeadingSample(NamedTuple):
    """What one frame says."""

    seconds: float
    heading: Gaussian  # of the field's lines, in radians, up to quarter turns
    rate: float  # of the camera's yaw, in radians a second


def estimate_delay(cameras: Sequence[Sequence[HeadingSample]]) -> Gaussian | None:
    """Return the delay in seconds from each camera's samples in time order, if they show it."""
    changes = np.array([each for samples in cameras for each in _changes(samples)]).reshape(-1, 3)
    headings, stddevs, rates = changes.T
    if len(changes) < SETTINGS.min_pairs or rates.std() < SETTINGS.min_rate_change:
        return None
    weights = stddevs**-2
    for _ in range(SETTINGS.iterations):  # a line with an intercept, by reweighted least squares
        x, y = (each - weights @ each / weights.sum() for each in (rates, headings))
        delay = (weights * x) @ y / ((weights * x) @ x)
        misses = np.abs(y - delay * x) / stddevs
        scatter = max(1.5 * float(np.median(misses)), SETTINGS.min_scatter)
        weights = stddevs**-2 / (1 + (misses / (2 * scatter)) ** 2)
    # Each sample is in two pairs, so only half of them are independent.
    stddev = scatter * math.sqrt(2 / ((weights * x) @ x))
    return Gaussian(float(delay), stddev)


def _changes(samples: Sequence[HeadingSample]) -> list[tuple[float, float, float]]:
    """Compare each sample with the first one that is far enough on.

    A row has the change of the heading, its standard deviation, and the change of the rate.
    """
    changes, later = [], iter(samples)
    second = next(later, None)
    for first in samples:
        while second and second.seconds - first.seconds < SETTINGS.min_gap:
            second = next(later, None)
        if second and second.seconds - first.seconds <= SETTINGS.max_gap:
            turn = math.remainder(second.heading.mean - first.heading.mean, math.pi / 2)
            stddev = math.hypot(first.heading.stddev, second.heading.stddev)
            changes.append((turn, stddev, second.rate - first.rate))
    return changes
