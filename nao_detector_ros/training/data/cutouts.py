"""Cut real robots, balls and background out of frames, to be pasted into other scenes.

Images are BGR uint8, boxes are (N, 4) in their pixels, and each cutout is BGRA.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.training.detection.pasting import as_cutout


@dataclass(frozen=True)
class CutoutSettings:
    """Which objects are cut out. Lengths are in pixels. Stricter limits give fewer cutouts."""

    min_robot_height: int = 70
    min_robot_width: int = 24
    max_robot_height: int = 200  # a taller cutout is shrunk to this, to save memory
    max_neighbour_iou: float = 0.02  # a robot that overlaps another more is not cut out
    min_edge_distance: int = 3  # a robot nearer to the frame's edge may not be whole
    grabcut_height: int = 80  # raising it gives sharper outlines, and GrabCut takes longer
    # A good mask fills this range of its box, and at least a share of each of six bands.
    mask_share: tuple[float, float] = (0.35, 0.8)
    min_band_share: float = 0.15
    min_ball_side: int = 30
    max_ball_stretch: float = 0.1  # a box that is further from square holds part of a ball
    ball_side: int = 64  # of the cutout
    ball_radius: float = 0.43  # in box sides; under a half, since labels are loose
    clutter_width: tuple[int, int] = (40, 130)
    clutter_height: tuple[int, int] = (60, 160)
    min_clutter_contrast: float = 25.0  # the standard deviation of its levels, out of 255


SETTINGS = CutoutSettings()


def cut_out_robots(image: Array, boxes: Array) -> list[Array]:
    """Segment each robot that is large, whole and clear of the others."""
    height, width = image.shape[:2]
    is_alone = (box_iou(boxes, boxes) > SETTINGS.max_neighbour_iou).sum(1) == 1
    cutouts = []
    for box in boxes[is_alone].round().astype(int):
        left, top, right, bottom = box
        if bottom - top < SETTINGS.min_robot_height or right - left < SETTINGS.min_robot_width:
            continue
        if min(left, top, width - right, height - bottom) < SETTINGS.min_edge_distance:
            continue
        if _is_plausible_robot(mask := _segment_robot(image, box)):
            scale = min(SETTINGS.max_robot_height / (bottom - top), 1)
            pixels = _scaled(image[top:bottom, left:right], scale)
            alpha = cv2.resize(cv2.GaussianBlur(mask, (0, 0), 0.6), pixels.shape[1::-1])
            cutouts.append(as_cutout(pixels, alpha))
    return cutouts


def _segment_robot(image: Array, box: Array) -> Array:
    """Return GrabCut's mask of what is inside the box, as 0 and 1, `grabcut_height` rows tall."""
    left, top, right, bottom = box
    margin, scale = (bottom - top) // 6, SETTINGS.grabcut_height / (bottom - top)
    x, y = max(left - margin, 0), max(top - margin, 0)
    surroundings = _scaled(image[y : bottom + margin, x : right + margin], scale)
    x0, y0, x1, y1 = ((box - (x, y, x, y)) * scale).round().astype(int)
    mask = np.full(surroundings.shape[:2], cv2.GC_BGD, np.uint8)
    mask[y0:y1, x0:x1] = cv2.GC_PR_FGD
    middle = (x0 + x1) // 2  # a strip down the head and the chest is surely robot
    mask[y0 + SETTINGS.grabcut_height // 10 : (y0 + y1) // 2, middle - 1 : middle + 2] = cv2.GC_FGD
    background, foreground = np.zeros((2, 1, 65))  # room for GrabCut's colour models
    cv2.grabCut(surroundings, mask, (0, 0, 0, 0), background, foreground, 2, cv2.GC_INIT_WITH_MASK)
    return np.isin(mask[y0:y1, x0:x1], (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)


def _is_plausible_robot(mask: Array) -> bool:
    """Return whether a mask reaches from head to feet, and leaves some background out."""
    lowest, highest = SETTINGS.mask_share
    emptiest_band = min(band.mean() for band in np.array_split(mask, 6))
    return bool(emptiest_band > SETTINGS.min_band_share and lowest < mask.mean() < highest)


def _scaled(pixels: Array, scale: float) -> Array:
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def cut_out_balls(image: Array, boxes: Array) -> list[Array]:
    """Cut out each ball that is large and whole, as the disc inside its box."""
    side, cutouts = SETTINGS.ball_side, []
    for left, top, right, bottom in boxes.round().astype(int):
        width, height = right - left, bottom - top
        if height >= SETTINGS.min_ball_side and abs(width / height - 1) < SETTINGS.max_ball_stretch:
            pixels = cv2.resize(image[top:bottom, left:right], (side, side))
            radii = np.hypot(*(np.indices((side, side)) + 0.5 - side / 2))
            alpha = ((SETTINGS.ball_radius * side - radii) / 2).clip(0, 1)
            cutouts.append(as_cutout(pixels, alpha))
    return cutouts


def cut_out_clutter(image: Array, taken: Array, random: np.random.Generator) -> list[Array]:
    """Try once to cut a ragged piece of busy background that is clear of the boxes `taken`.

    Pasted as a robot is, it teaches that standing out from the carpet does not make a robot.
    """
    width = random.integers(*SETTINGS.clutter_width)
    height = random.integers(*SETTINGS.clutter_height)
    left, top = random.integers(image.shape[1] - width), random.integers(len(image) // 4)
    pixels = image[top : top + height, left : left + width]
    box = np.array([[left, top, left + width, top + height]])
    if box_iou(box, taken).any() or pixels.std((0, 1)).mean() < SETTINGS.min_clutter_contrast:
        return []
    # Enlarged noise with a border of zeros, thresholded softly, gives the ragged outline.
    noise = cv2.copyMakeBorder(random.uniform(0.2, 1, (5, 3)), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    alpha = (12 * (cv2.resize(noise, pixels.shape[1::-1]) - 0.3)).clip(0, 1)
    return [as_cutout(pixels, alpha)]
