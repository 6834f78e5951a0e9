"""Score possible errors of a camera's pitch and roll by what one frame shows.

A *cost* is a negative log likelihood, so the costs of several frames add up. Each has heavy tails,
which keeps a piece of the centre circle or a sitting robot from deciding the result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nao_detector_ros.field.angular_box import AngularBox
from nao_detector_ros.field.sizes import Gaussian, SizePrior
from nao_detector_ros.markings.found import Polyline
from nao_detector_ros.pose_check.offsets import tilted
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.pose import Pose


@dataclass(frozen=True)
class TiltSettings:
    """What counts as evidence. Angles are in radians, and a NAO's pixel is 0.0017 of them."""

    min_length: float = 0.09  # of a straight line; lowering it lets in more arcs of the circle
    max_sag: float = 0.001  # by which the middle of a straight line may bend away from its ends,
    max_sag_share: float = 0.004  # plus this share of its length, for an uncorrected lens
    max_scatter: float = 0.0013  # the root mean square of its points' distances from that bend
    max_segments: int = 8  # the longest ones; raising it takes more time
    min_sure_length: float = 0.22  # a straight line of this length is no piece of the circle
    line_stddev: float = 0.0015  # of the place of a line's end
    max_heading_stddev: float = 0.05  # a frame whose lines tell less gives no heading
    robot_stddev: float = 0.012  # of the angle down to a robot's feet,
    robot_height_share: float = 0.13  # plus this share of it, for the robot's posture and its box


SETTINGS = TiltSettings()
MIN_POINTS = 4  # fewer cannot tell a straight line from an arc


class Segments(NamedTuple):
    """N straight lines, as unit vectors in the camera's optical frame."""

    normals: Array  # (N, 3), of the plane through the camera and the line
    tangents: Array  # (N, 3), along the line at its middle, across the line of sight
    half_lengths: Array  # (N,), in radians


def straight_segments(lines: Sequence[Polyline], camera: Camera) -> Segments:
    """Return the longest of the lines that are straight."""
    found = []
    for line in lines:
        # The ends of a line bend toward whatever it meets there.
        if len(points := line.points[1:-1]) >= MIN_POINTS:
            rays = np.column_stack([camera.ray_array(points), np.ones(len(points))])
            found += _straight_parts(rays / np.linalg.norm(rays, axis=1, keepdims=True))
    longest = sorted(found, key=lambda row: -row[-1])[: SETTINGS.max_segments]
    table = np.array(longest).reshape(-1, 7)
    return Segments(table[:, :3], table[:, 3:6], table[:, 6])


def _straight_parts(rays: Array) -> list[tuple[float, ...]]:
    """Return the rows of `Segments` for a line's unit rays (N, 3).

    A far corner looks so flat that it is traced as one line, so a bent line is split once. Its
    parts must be longer than other lines, because any short piece of the circle looks straight.
    """
    if whole := _fit_straight(rays, SETTINGS.min_length):
        return [whole]
    corner = int(np.abs(rays @ np.cross(rays[0], rays[-1])).argmax())
    parts = rays[: max(corner - 1, 0)], rays[corner + 2 :]
    return [row for each in parts if (row := _fit_straight(each, SETTINGS.min_sure_length))]


def _fit_straight(rays: Array, min_length: float) -> tuple[float, ...] | None:
    """Return the normal, the tangent and half the length, if the rays lie on a straight line."""
    if len(rays) < MIN_POINTS:
        return None
    normal, tangent, _ = np.linalg.eigh(rays.T @ rays)[1].T
    along, across = rays @ tangent, rays @ normal
    length = float(np.ptp(along))
    bend = (2 * along / length) ** 2
    bend -= bend.mean()
    sag = (bend @ across) / (bend @ bend)
    is_straight = (
        abs(sag) < SETTINGS.max_sag + SETTINGS.max_sag_share * length
        and (across - sag * bend).std() < SETTINGS.max_scatter
    )
    return (*normal, *tangent, length / 2) if is_straight and length > min_length else None


class TiltGrid:
    """K candidates for the error, within `reach` of the (pitch, roll) `centre`, `step` apart."""

    def __init__(self, reach: float, step: float, centre: Sequence[float] = (0.0, 0.0)) -> None:
        count = round(reach / step)
        self.angles = step * (np.indices((2 * count + 1,) * 2).reshape(2, -1).T - count) + centre
        self._rotations = np.array([tilted(*each).matrix() for each in self.angles.tolist()])

    def line_costs(self, segments: Segments, pose: Pose) -> Array:
        """Return the costs (K,) of the lines not being parallel or at right angles on the ground.

        The field's heading is unknown, so each line in turn sets it, and the best of those counts.
        """
        normals, tangents = _level_parts(pose.matrix() @ self._rotations, segments)
        misses = _squared_misses(normals, tangents, segments.half_lengths)
        return np.asarray(np.log1p(misses).sum(2).min(1))

    def robot_costs(self, box: AngularBox, prior: SizePrior, pose: Pose) -> Array:
        """Return the costs (K,) of an upright robot's height in the picture, given its feet."""
        assert prior.height
        middle = (box.left + box.right) / 2
        rays = pose.matrix() @ self._rotations @ [(middle, middle), (box.top, box.bottom), (1, 1)]
        top, feet = (-rays[:, 2] / np.hypot(rays[:, 0], rays[:, 1])).T  # tangents of depression
        expected = (feet - top) * pose.z / prior.height.mean
        share = SETTINGS.robot_height_share + prior.size_span
        stddev = math.hypot(SETTINGS.robot_stddev, share * float(expected.mean()))
        return np.asarray(np.log1p(((feet - expected) / stddev) ** 2))

    def plausible(self, costs: Array, margin: float) -> Array:
        """Return the (pitch, roll) of the candidates within `margin` of the lowest, best first."""
        order = np.argsort(costs)
        return np.asarray(self.angles[order[costs[order] <= costs.min() + margin]])


def field_heading(segments: Segments, pose: Pose) -> Gaussian | None:
    """Return the lines' heading in the pose's parent frame, up to quarter turns, if it is clear."""
    if not len(segments.normals):
        return None
    normals, tangents = _level_parts(pose.matrix()[None], segments)
    misses = _squared_misses(normals, tangents, segments.half_lengths)[0]
    agrees = misses[np.log1p(misses).sum(1).argmin()] < 2**2
    directions = 1j * normals[0] / np.abs(normals[0])
    # This is how far each line's end moves in the picture, as the line turns on the ground.
    levers = segments.half_lengths * np.abs(normals[0] / (tangents[0] * directions.conj()).real)
    weights = agrees * (levers / SETTINGS.line_stddev) ** 2
    is_sure = agrees.sum() > 1 or 2 * segments.half_lengths[agrees][0] > SETTINGS.min_sure_length
    stddev = float(weights.sum()) ** -0.5
    if not is_sure or stddev > SETTINGS.max_heading_stddev:
        return None
    return Gaussian(float(np.angle(weights @ directions**4)) / 4, stddev)


def _level_parts(rotations: Array, segments: Segments) -> tuple[Array, Array]:
    """Turn the normals and the tangents by rotations (K, 3, 3). Return each as x + iy, (K, N)."""
    level = (rotations[:, 0] + 1j * rotations[:, 1]).astype(np.complex64)
    normals, tangents = (level @ each.T.astype(np.complex64) for each in segments[:2])
    return normals, tangents


def _squared_misses(normals: Array, tangents: Array, half_lengths: Array) -> Array:
    """Return how far each line's end must move to point at a vanishing point of the field.

    The result (K, N, N) is in squared standard deviations. Its second axis is the line that sets
    the field's heading.
    """
    headings = (normals / (np.abs(normals) + 1e-9)).conj()[:, :, None]
    across, along = normals[:, None] * headings, tangents[:, None] * headings
    sines = [
        part(across) ** 2 / (part(across) ** 2 + part(along) ** 2 + 1e-12)
        for part in (np.real, np.imag)
    ]
    return np.asarray(np.minimum(*sines) * (half_lengths / SETTINGS.line_stddev) ** 2)
