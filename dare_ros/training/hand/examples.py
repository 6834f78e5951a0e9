"""Turn labelled scenes into the augmented crops that the sign reader trains on.

This takes two steps, because rendering is slow and augmenting is fast. First a wide crop is cut
around a hand, with room to spare. Then any number of examples are made from it, each as if the
detector's box had been a little off, and each in different water.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from dare_ros.signs.crops import window_around
from dare_ros.signs.tree import NONE, PAPER_TREE
from dare_ros.simulation.signs import Random
from dare_ros.training.hand.labelled_scenes import (
    POSE_MIRROR,
    UNKNOWN_POSE,
    LabelledScene,
    is_in_frame,
)
from dare_ros.training.underwater_augmentation import degrade_underwater
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of

HAND_PIXELS = 48  # a hand's length in the network's input, whatever that input's side
WIDE_CROP_FACTOR = 1.7  # a wide crop's side, as a factor on the input's side
# CADDIAN is signed with either hand. Other signs may mean something else in a mirror.
MIRRORABLE_LABELS = frozenset(PAPER_TREE.labels)


@dataclass(frozen=True)
class CropSettings:
    """The detector's errors that the crops imitate.

    Raising a share makes its case more common, and raising a sigma makes its error larger.
    """

    shift_sigma: float = 0.09  # hand lengths
    log_size_sigma: float = 0.14
    # A box is grossly wrong when it misses dark fingers in front of a dark suit.
    gross_error_share: float = 0.25
    gross_shift_sigma: float = 0.2  # hand lengths
    gross_log_size_sigma: float = 0.25
    roll_sigma: float = 8  # degrees
    stretch_sigma: float = 0.07  # a share of the width
    # A gentle elastic warp, since no real glove is as regular as a rendered one.
    max_warp_sigma: float = 0.016  # a share of the crop's side
    right_view_share: float = 0.3

    # A negative is a crop of `none`, from a place where the detector may wrongly point.
    negative_share: float = 0.25  # of the scenes with a raised hand also give one
    resting_hand_share: float = 0.45  # of the negatives show a lowered hand, if there is one
    near_hand_share: float = 0.8  # of the others lie near the raised hand, on the mask or the gear
    negative_offset_sigma: float = 1.3  # hand lengths from the raised hand
    min_negative_offset: float = 0.85  # hand lengths; a nearer crop would show the sign
    negative_half_side: tuple[float, float] = (0.25, 0.6)  # hand lengths


SETTINGS = CropSettings()


class Cut(NamedTuple):
    """A wide crop: a square around a hand that is WIDE_CROP_FACTOR times the network's input."""

    picture: Array  # BGR
    label: str
    pose: Array = UNKNOWN_POSE  # as `LabelledScene.hand_pose` gives it


class Example(NamedTuple):
    """One input of the sign reader, with its three training targets."""

    crop: Array  # BGR bytes of shape (side, side, 3)
    label: str
    pose: Array  # (23,), NaN if it is unknown
    framing: Array  # (3,), as `dare_ros.signs.crops` describes it; NaN if no hand is raised


def window_margin(side: int) -> float:
    """Return the margin for `window_around` that makes a hand HAND_PIXELS long in that side."""
    return side / (2 * HAND_PIXELS)


def wide_window(box: Box | Array, side: int) -> tuple[Box, int]:
    """Return the window of a hand's wide crop, and that crop's side, for an input of `side`."""
    window = window_around(box, WIDE_CROP_FACTOR * window_margin(side))
    return window, round(WIDE_CROP_FACTOR * side)


def examples_of(scene: LabelledScene, side: int, random: Random) -> list[Example]:
    """Return two examples from each of the scene's wide crops."""
    return [varied(crop, side, random) for crop in wide_crops_of(scene, side, random) * 2]


def wide_crops_of(scene: LabelledScene, side: int, random: Random) -> list[Cut]:
    """Return up to two wide crops of a scene: one of a raised hand, and one negative."""
    is_right = random.random() < SETTINGS.right_view_share
    if not all(is_in_frame(box, scene.size) for box in scene.raised_boxes(is_right)):
        is_right = False
    crops = []
    if hands := scene.raised_boxes(is_right):
        hand = hands[random.integers(len(hands))]
        picture = scene.crop(*wide_window(hand, side), is_right, random)
        crops.append(Cut(picture, scene.label, scene.hand_pose()))
    if not hands or random.random() < SETTINGS.negative_share:
        box = _negative_box(scene, random)
        if box is not None:
            crops.append(Cut(scene.crop(*wide_window(box, side), False, random), NONE))
    return crops


def varied(
    wide: Cut, side: int, random: Random, blur_scale: float = 1, hand_pixels: float = HAND_PIXELS
) -> Example:
    """Return a randomly augmented example from a wide crop, whose hand is `hand_pixels` long."""
    crop, framing, _ = crop_with_box_error(wide.picture, side, hand_pixels, random)
    crop = degrade_underwater(crop, random, blur_scale * hand_pixels)
    pose = wide.pose
    if wide.label == NONE and np.isnan(pose[0]):  # a negative has no hand to frame
        framing[:] = np.nan
    if wide.label in MIRRORABLE_LABELS and random.random() < 0.5:
        crop = cv2.flip(crop, 1)
        pose = pose * POSE_MIRROR
        framing[0] = -framing[0]
    return Example(crop, wide.label, pose, framing)


def _negative_box(scene: LabelledScene, random: Random) -> Array | None:
    """Return a box in the left view that shows no raised hand, or None if the one drawn does."""
    raised, resting = scene.raised_boxes(False), scene.resting_boxes()
    default_length = scene.size[0] / 6
    x0, y0, x1, y1 = reference = [*raised, *resting, (0, 0, default_length, default_length)][0]
    hand_length = max(x1 - x0, y1 - y0)
    if resting and random.random() < SETTINGS.resting_hand_share:
        box = np.array(resting[0])
    else:
        if raised and random.random() < SETTINGS.near_hand_share:
            centre = random.normal(
                centre_of(reference), SETTINGS.negative_offset_sigma * hand_length
            )
        else:
            centre = random.uniform((0, 0), scene.size)
        half_side = hand_length * random.uniform(*SETTINGS.negative_half_side)
        box = np.concatenate([centre - half_side, centre + half_side])
    return box if _is_good_negative(box, raised, hand_length, scene.size) else None


def _is_good_negative(
    box: Array, raised: Sequence[Box], hand_length: float, size: tuple[int, int]
) -> bool:
    """Return whether the box's centre is within the frame and clear of every raised hand."""
    centre = (box[:2] + box[2:]) / 2
    min_offset = SETTINGS.min_negative_offset * hand_length
    is_clear = all(np.abs(centre - centre_of(hand)).max() > min_offset for hand in raised)
    return bool(is_clear and (centre > 0).all() and (centre < size).all())


def crop_with_box_error(
    wide: Array, side: int, hand_pixels: float, random: Random
) -> tuple[Array, Array, Array]:
    """Return the crop that a slightly wrong box would give, and the framing that would fix it.

    The third result is the matrix (2, 2) that takes a direction in `wide` to one in the crop.
    """
    if random.random() < SETTINGS.gross_error_share:
        shift_sigma, log_size_sigma = SETTINGS.gross_shift_sigma, SETTINGS.gross_log_size_sigma
    else:
        shift_sigma, log_size_sigma = SETTINGS.shift_sigma, SETTINGS.log_size_sigma
    middle = (len(wide) - 1) / 2
    log_zoom = random.normal(0, log_size_sigma)
    roll = random.normal(0, SETTINGS.roll_sigma)
    matrix: Array = cv2.getRotationMatrix2D((middle, middle), roll, np.exp(log_zoom))
    matrix[:, 2] += random.normal(0, shift_sigma * hand_pixels, 2)
    matrix[0] += random.normal(0, SETTINGS.stretch_sigma) * (matrix[0] - (0, 0, middle))

    points = _centred_grid(side) + _elastic_offsets(side, random) + np.float32(middle)
    # The map is split in two, because OpenCV 5 misreads a map of pairs beside an empty one.
    xs, ys = cv2.split(cv2.transform(points, matrix))
    crop = cv2.remap(wide, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    inverse: Array = cv2.invertAffineTransform(matrix)
    hand_offset = inverse @ (middle, middle, 1) - middle
    return crop, np.array([*hand_offset / side, -log_zoom], np.float32), inverse[:, :2]


def _elastic_offsets(side: int, random: Random) -> Array:
    """Return a smooth random displacement in pixels for each pixel, shape (side, side, 2)."""
    sigma = random.uniform(0, SETTINGS.max_warp_sigma * side)
    knots = random.normal(0, sigma, (6, 6, 2)).astype(np.float32)
    return cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)


@cache
def _centred_grid(side: int) -> Array:
    """Return each pixel's (x, y) from the middle of a square, shape (side, side, 2)."""
    steps = np.arange(side, dtype=np.float32) - (side - 1) / 2
    return np.dstack(np.meshgrid(steps, steps))
