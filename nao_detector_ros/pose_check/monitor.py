"""Watch, while a node runs, whether the lines and the robots' sizes fit the camera's pose."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from nao_detector_ros.field.angular_box import AngularBox
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.field.sizes import SizePrior
from nao_detector_ros.markings.found import Polyline
from nao_detector_ros.pose_check.delay import HeadingSample, estimate_delay
from nao_detector_ros.pose_check.offsets import tilted
from nao_detector_ros.pose_check.tilt import TiltGrid, field_heading, straight_segments
from onboard_common.arrays import Array
from onboard_common.problems import Problem

_CALIBRATE = "record a short bag on the field, and run `nao-detector calibrate` on it"


@dataclass(frozen=True)
class MonitorSettings:
    """How quickly, and on how much evidence, the pose is doubted."""

    period: float = 0.2  # seconds between the frames that are checked, each in about 0.5 ms
    kept_samples: int = 60  # raising it makes a warning steadier, and slower to end
    min_samples: int = 5
    kept_headings: int = 150  # the same for the stamps, which need more evidence
    reach: float = math.radians(9)  # the largest error that is told from a larger one
    step: float = math.radians(1)
    # An error is plausible if its cost is above the lowest by less than the first number, plus the
    # second for each sample. Raising them warns later.
    margin: float = 4.0
    margin_a_sample: float = 0.15
    tolerance: float = 1.5  # the error that is accepted, in units of `tilt_stddev`
    min_tolerance: float = math.radians(1.5)
    max_delay: float = 0.015  # seconds; a shorter delay is accepted
    max_delay_stddev: float = 0.01  # seconds; a less exact estimate ends no warning
    significance: float = 3.5  # the standard deviations by which a real delay differs from 0
    max_frame_gap: float = 0.3  # seconds between two frames that give a rate of turn


SETTINGS = MonitorSettings()


@cache
def _grid() -> TiltGrid:
    return TiltGrid(SETTINGS.reach, SETTINGS.step)


class PoseMonitor:
    """Checks one camera. Give it the frames that have a pose, in order.

    Attributes:
        tilt_error: The (pitch, roll) in radians by which the pose seems wrong, or None.
        delay: The seconds by which the images' stamps seem late, or None.
    """

    def __init__(self) -> None:
        self.tilt_error: tuple[float, float] | None = None
        self.delay: float | None = None
        self._costs: deque[Array] = deque(maxlen=SETTINGS.kept_samples)
        self._headings: deque[HeadingSample] = deque(maxlen=SETTINGS.kept_headings)
        self._checked_at = -math.inf
        self._last = (-math.inf, 0.0)  # the previous frame's seconds and yaw

    @property
    def problems(self) -> list[Problem]:
        problems = []
        if self.tilt_error:
            pitch, roll = map(math.degrees, self.tilt_error)
            cause = (
                "the lines or the robots' sizes do not fit the camera's pose, which seems off by "
                f"{pitch:.0f} degrees of pitch and {roll:.0f} of roll, so covariances are widened"
            )
            problems.append(Problem(cause, f"check robot_height, or {_CALIBRATE}"))
        if self.delay:
            cause = (
                f"the images' stamps seem {1000 * abs(self.delay):.0f} ms too "
                f"{'late' if self.delay > 0 else 'early'} for /tf, so covariances are widened"
            )
            problems.append(Problem(cause, _CALIBRATE))
        return problems

    def check(
        self,
        stamp: int,
        ground: GroundProjection,
        lines: Sequence[Polyline],
        robots: Iterable[tuple[AngularBox, SizePrior]],
    ) -> GroundProjection:
        """Take a frame's evidence, and return its projection, widened by any error that is seen."""
        seconds = stamp / 1e9
        rate = self._yaw_rate(seconds, ground.view.yaw)
        if seconds < self._checked_at:
            self._headings.clear()  # the bag has begun again
        if abs(seconds - self._checked_at) >= SETTINGS.period * 0.99:  # stamps are not exact
            self._checked_at = seconds
            self._sample(seconds, rate, ground, lines, robots)
        if not (self.tilt_error or self.delay):
            return ground
        tilt = math.hypot(*self.tilt_error or (0, 0))
        return ground.widened(tilt, abs((self.delay or 0) * (rate or 0)))

    def _yaw_rate(self, seconds: float, yaw: float) -> float | None:
        (last_seconds, last_yaw), self._last = self._last, (seconds, yaw)
        if not 0 < seconds - last_seconds <= SETTINGS.max_frame_gap:
            return None
        return math.remainder(yaw - last_yaw, math.tau) / (seconds - last_seconds)

    def _sample(
        self,
        seconds: float,
        rate: float | None,
        ground: GroundProjection,
        lines: Sequence[Polyline],
        robots: Iterable[tuple[AngularBox, SizePrior]],
    ) -> None:
        grid, pose = _grid(), ground.pose
        costs = [
            grid.robot_costs(box, prior, pose)
            for box, prior in robots
            if prior.height and not (box.cut_top or box.cut_bottom)
        ]
        segments = straight_segments(lines, ground.camera)
        if len(segments.normals) >= 2:
            costs.append(grid.line_costs(segments, pose))
        if costs:
            self._costs.append(np.sum(costs, 0))
            self._judge_tilt(ground.tilt_stddev)
        if rate is not None:
            heading = field_heading(segments, pose @ tilted(*self.tilt_error or (0, 0)))
            if heading is not None:
                self._headings.append(HeadingSample(seconds, heading, rate))
                self._judge_delay()

    def _judge_tilt(self, tilt_stddev: float) -> None:
        """Doubt the pose only if no small error explains the latest samples."""
        margin = SETTINGS.margin + SETTINGS.margin_a_sample * len(self._costs)
        plausible = _grid().plausible(np.add.reduce(list(self._costs)), margin)
        tolerance = max(SETTINGS.tolerance * tilt_stddev, SETTINGS.min_tolerance)
        is_wrong = np.hypot(*plausible.T).min() > tolerance
        has_enough = len(self._costs) >= SETTINGS.min_samples
        self.tilt_error = tuple(plausible[0].tolist()) if is_wrong and has_enough else None

    def _judge_delay(self) -> None:
        """Keep the last verdict while the samples cannot tell, as when the head is still."""
        delay = estimate_delay([self._headings])
        if delay is None:
            return
        if abs(delay.mean) > max(SETTINGS.significance * delay.stddev, SETTINGS.max_delay):
            self.delay = delay.mean
        elif delay.stddev <= SETTINGS.max_delay_stddev:
            self.delay = None
