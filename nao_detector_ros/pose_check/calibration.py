"""Find each camera's pitch and roll offsets, and the stamp offset, from a whole recording."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nao_detector_ros.field.sizes import Gaussian
from nao_detector_ros.pose_check.delay import HeadingSample, estimate_delay
from nao_detector_ros.pose_check.offsets import MAX_STAMP_OFFSET, tilted
from nao_detector_ros.pose_check.tilt import Segments, TiltGrid, field_heading
from onboard_common.geometry.pose import Pose


@dataclass(frozen=True)
class CalibrationSettings:
    """How the offsets are searched for, and when they count as measured. Angles are in degrees."""

    # The reach and the step of each search for the tilt, about the result of the one before.
    searches: tuple[tuple[float, float], ...] = ((12, 1), (2.5, 0.25), (0.3, 0.05))
    min_frames: int = 10  # with two straight lines or more
    # A tilt is plausible if its cost is above the lowest by less than the first number, plus the
    # second for each frame. The tilt is unknown if the plausible ones reach farther than the third.
    margin: float = 3.0
    margin_a_frame: float = 0.03
    max_uncertainty: float = 1.0
    max_rounds: int = 4  # the tilt and the stamp offset are found in turn
    settled_delay: float = 0.0005  # seconds; a round that changes less is the last
    max_delay_stddev: float = 0.005  # seconds; a less exact stamp offset is unknown
    max_frame_gap: float = 0.3  # seconds between two frames that give a rate of turn


SETTINGS = CalibrationSettings()


class Sighting(NamedTuple):
    """One frame's straight lines, and its camera's pose in a level frame that stays put."""

    seconds: float
    segments: Segments
    pose: Pose


class TiltEstimate(NamedTuple):
    """One camera's offsets in radians."""

    pitch: float
    roll: float
    uncertainty: float  # the distance to the farthest other result that is plausible
    frames: int  # that had two straight lines or more

    @property
    def is_known(self) -> bool:
        is_clear = self.uncertainty <= math.radians(SETTINGS.max_uncertainty)
        return is_clear and self.frames >= SETTINGS.min_frames


class Calibration(NamedTuple):
    """The result. The stamp offset is in seconds, and None if the recording does not show it."""

    tilts: dict[str, TiltEstimate]
    stamp_offset: Gaussian | None


def calibrate_poses(
    sightings_at: Callable[[float], Mapping[str, Sequence[Sighting]]],
) -> Calibration:
    """Return the offsets. `sightings_at(stamp_offset)` gives each camera's frames in time order."""
    offset = 0.0
    for _ in range(SETTINGS.max_rounds):
        cameras = sightings_at(offset)
        tilts = {name: estimate_tilt(each) for name, each in cameras.items()}
        samples = [_headings(cameras[name], tilt) for name, tilt in tilts.items() if tilt.is_known]
        delay = estimate_delay(samples)
        if delay is None or abs(offset - delay.mean) > MAX_STAMP_OFFSET:
            return Calibration(tilts, None)
        offset -= delay.mean
        if abs(delay.mean) < SETTINGS.settled_delay:
            break
    if delay is None or delay.stddev > SETTINGS.max_delay_stddev:
        return Calibration(tilts, None)
    return Calibration(tilts, Gaussian(offset, delay.stddev))


def estimate_tilt(sightings: Sequence[Sighting]) -> TiltEstimate:
    """Return the pitch and the roll with which the lines of all frames are most nearly square."""
    useful = [each for each in sightings if len(each.segments.normals) >= 2]
    if not useful:
        return TiltEstimate(0.0, 0.0, math.inf, 0)
    margin = SETTINGS.margin + SETTINGS.margin_a_frame * len(useful)
    best, uncertainty = np.zeros(2), 0.0
    for reach, step in np.radians(SETTINGS.searches):
        grid = TiltGrid(reach, step, best.tolist())
        costs = np.sum([grid.line_costs(each.segments, each.pose) for each in useful], 0)
        plausible = grid.plausible(costs, margin)
        best = plausible[0]
        spread = float(np.abs(plausible - best).max())
        if spread > step:  # a neighbour may be as good only because the grid is coarse
            uncertainty = max(uncertainty, spread)
    return TiltEstimate(float(best[0]), float(best[1]), max(uncertainty, step), len(useful))


def _headings(sightings: Sequence[Sighting], tilt: TiltEstimate) -> list[HeadingSample]:
    """Return a sample for each frame that has a clear heading, and a frame on either side."""
    correction, samples = tilted(tilt.pitch, tilt.roll), []
    for before, middle, after in zip(sightings, sightings[1:], sightings[2:], strict=False):
        span = after.seconds - before.seconds
        heading = field_heading(middle.segments, middle.pose @ correction)
        if heading is not None and 0 < span <= 2 * SETTINGS.max_frame_gap:
            # An optical frame's x axis is level, so its yaw turns with the camera's.
            turn = math.remainder(after.pose.yaw - before.pose.yaw, math.tau)
            samples.append(HeadingSample(middle.seconds, heading, turn / span))
    return samples
