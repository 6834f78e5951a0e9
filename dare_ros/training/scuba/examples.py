"""Turn a wide crop of a hand into the augmented examples that `scuba` trains on.

A crop may have several labels, of which any one counts as right. That is how a sloppy sign is
taught neither as the sign nor as `none`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from dare_ros.signs.crops import window_around
from dare_ros.signs.tree import SCUBA_TREE
from dare_ros.simulation.signs import Random
from dare_ros.training.hand.examples import WIDE_CROP_FACTOR, crop_with_box_error
from dare_ros.training.scuba.network import MARGIN, READER
from dare_ros.training.underwater_augmentation import degrade_underwater
from onboard_common.arrays import Array, Box

LABELS = SCUBA_TREE.labels
HAND_PIXELS = READER.input_size / (2 * MARGIN)  # a hand's size in the network's input
WIDE_SIDE = round(WIDE_CROP_FACTOR * READER.input_size)  # pixels

# A pose has a row (x, y, z) for each of the 21 joints, and then one for the palm's direction.
# Its axes are the picture's, with z away from the camera.
UNKNOWN_POSE = np.full((22, 3), np.nan, np.float32)


@dataclass(frozen=True)
class ExampleSettings:
    """The flaws that examples get besides the usual ones. Raising a share gives more of one."""

    # The picture's edge lies near the hand, at this many hand sizes from the hand's centre.
    edge_share: float = 0.2
    edge_distance: tuple[float, float] = (0.3, 0.9)
    # A small, faint and compressed picture, as of a diver in a murky lake.
    murk_share: float = 0.22
    murky_hand_pixels: tuple[float, float] = (28, 70)
    murky_contrast: tuple[float, float] = (0.15, 0.8)  # a factor
    murky_jpeg_quality: tuple[int, int] = (60, 95)
    # The factor on the underwater augmentation's blur. Raising it blurs more.
    blur_scale: float = 0.4
    # The factor on the errors in a box's place. Raising it pushes more fingers out of the crop.
    shift_scale: float = 0.75


SETTINGS = ExampleSettings()


class WideCrop(NamedTuple):
    """A square of any resolution that shows the `wide_window` of a box."""

    picture: Array  # BGR
    labels: Collection[str]  # any of these is right
    pose: Array = UNKNOWN_POSE
    has_hand: bool = True
    is_faint: bool = False  # it is hard enough to read already, so it gets no more murk


class Example(NamedTuple):
    """One input of the network, with its training targets."""

    crop: Array  # BGR bytes of shape (side, side, 3)
    is_right: Array  # for each of LABELS
    pose: Array  # (66,), NaN if it is unknown
    framing: Array  # (3,), as `dare_ros.signs.crops` describes it; NaN if there is no hand


def wide_window(box: Box | Array) -> Box:
    """Return the square around a hand's box from which all its examples can be cut."""
    return window_around(box, WIDE_CROP_FACTOR * MARGIN)


def pose_of(joints: Array, palm_direction: Array) -> Array:
    """Return the pose (22, 3) of joints (21, 3) in any unit, and of the palm's unit normal.

    The joints are centred, and scaled so that the palm is one unit across.
    """
    palm_size = np.linalg.norm(joints[[0, 0, 5]] - joints[[5, 17, 17]], axis=1).mean()
    return np.vstack([(joints - joints.mean(0)) / palm_size, palm_direction]).astype(np.float32)


def turned_pose(pose: Array, matrix: Array) -> Array:
    """Return the pose in a picture whose directions `matrix` (2, 2) turns, whatever its scale."""
    rotation = matrix / np.sqrt(abs(np.linalg.det(matrix)))
    return np.column_stack([pose[:, :2] @ rotation.T, pose[:, 2]]).astype(np.float32)


def example_of(wide: WideCrop, random: Random) -> Example:
    """Return a randomly augmented example. Every sign of `scuba` may be made with either hand."""
    picture = cv2.resize(wide.picture, (WIDE_SIDE, WIDE_SIDE))
    if random.random() < SETTINGS.edge_share:
        _cut_by_edge(picture, random)
    shift_unit = SETTINGS.shift_scale * HAND_PIXELS
    crop, framing, matrix = crop_with_box_error(picture, READER.input_size, shift_unit, random)
    pose = turned_pose(wide.pose, matrix)
    if random.random() < 0.5:
        crop = cv2.flip(crop, 1)
        pose[:, 0], framing[0] = -pose[:, 0], -framing[0]
    if not wide.is_faint and random.random() < SETTINGS.murk_share:
        crop = _in_murk(crop, random)
    crop = degrade_underwater(crop, random, SETTINGS.blur_scale * HAND_PIXELS)
    is_right = np.array([label in wide.labels for label in LABELS])
    return Example(crop, is_right, pose.ravel(), framing if wide.has_hand else framing * np.nan)


def _cut_by_edge(picture: Array, random: Random) -> None:
    """Repeat one row or column outward, as a crop does beyond the edge of its picture."""
    turned = np.rot90(picture, random.integers(4))
    edge = round(WIDE_SIDE / 2 + HAND_PIXELS * random.uniform(*SETTINGS.edge_distance))
    turned[edge:] = turned[edge]


def _in_murk(crop: Array, random: Random) -> Array:
    """Return the crop as a JPEG of a distant diver shows it, with few grey levels left."""
    scale = random.uniform(*SETTINGS.murky_hand_pixels) / HAND_PIXELS
    small = cv2.resize(crop, None, fx=scale, fy=scale)
    contrast = random.uniform(*SETTINGS.murky_contrast)
    small = cv2.convertScaleAbs(small, alpha=contrast, beta=(1 - contrast) * 100)
    quality = int(random.integers(*SETTINGS.murky_jpeg_quality))
    _, data = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, quality))
    return cv2.resize(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR)), crop.shape[:2])
