"""Real robots and balls cut out of their frames, to be pasted onto other fields."""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.training.detection.pasting import as_cutout

MIN_HEIGHT = 70
WORKING_HEIGHT = 80  # GrabCut is slow, and a soft edge is wanted anyway
MAX_HEIGHT = 200
MIN_BALL_SIDE, BALL_SIDE = 30, 64


def cut_out_robots(image: Array, boxes: Array) -> list[Array]:
    """Segment each robot that is large, whole and clear of the others."""
    height, width = image.shape[:2]
    alone = (box_iou(boxes, boxes) > 0.02).sum(1) == 1
    cutouts = []
    for left, top, right, bottom in boxes[alone].round().astype(int):
        if bottom - top < MIN_HEIGHT or right - left < MIN_HEIGHT / 3:
            continue
        if min(left, top, width - right, height - bottom) < 3:
            continue
        margin = (bottom - top) // 6
        x, y = max(left - margin, 0), max(top - margin, 0)
        scale = WORKING_HEIGHT / (bottom - top)
        around = image[y : bottom + margin, x : right + margin]
        around = cv2.resize(around, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        x0, y0, x1, y1 = (round(v * scale) for v in (left - x, top - y, right - x, bottom - y))
        mask = np.full(around.shape[:2], cv2.GC_BGD, np.uint8)
        mask[y0:y1, x0:x1] = cv2.GC_PR_FGD
        middle = (x0 + x1) // 2
        mask[y0 + WORKING_HEIGHT // 10 : (y0 + y1) // 2, middle - 1 : middle + 2] = cv2.GC_FGD
        background, foreground = np.zeros((2, 1, 65))  # GrabCut's colour models
        cv2.grabCut(around, mask, (0, 0, 0, 0), background, foreground, 2, cv2.GC_INIT_WITH_MASK)
        alpha = (mask[y0:y1, x0:x1] & 1).astype(np.float32)
        has_head_and_feet = min(band.mean() for band in np.array_split(alpha, 6)) > 0.15
        if has_head_and_feet and 0.35 < alpha.mean() < 0.8:
            shrink = min(MAX_HEIGHT / (bottom - top), 1)
            pixels = image[top:bottom, left:right]
            pixels = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            soft = cv2.resize(cv2.GaussianBlur(alpha, (0, 0), 0.6), pixels.shape[1::-1])
            cutouts.append(as_cutout(pixels, soft))
    return cutouts


def cut_out_balls(image: Array, boxes: Array) -> list[Array]:
    """Each ball that is large and whole, as the disc inside its box."""
    cutouts = []
    for left, top, right, bottom in boxes.round().astype(int):
        if bottom - top >= MIN_BALL_SIDE and 0.9 < (right - left) / (bottom - top) < 1.1:
            pixels = cv2.resize(image[top:bottom, left:right], (BALL_SIDE, BALL_SIDE))
            radii = np.hypot(*(np.indices(pixels.shape[:2]) + 0.5 - BALL_SIDE / 2))
            cutouts.append(as_cutout(pixels, ((0.43 * BALL_SIDE - radii) / 2).clip(0, 1)))
    return cutouts


def cut_out_clutter(image: Array, taken: Array, random: np.random.Generator) -> list[Array]:
    """A ragged piece of the busy background, clear of the boxes `taken`, if one is found.

    Pasted like a robot, it shows that standing out from the carpet does not make one.
    """
    width, height = random.integers(40, 130), random.integers(60, 160)
    left, top = random.integers(image.shape[1] - width), random.integers(len(image) // 4)
    pixels = image[top : top + height, left : left + width]
    box = np.array([[left, top, left + width, top + height]])
    if box_iou(box, taken).any() or pixels.std((0, 1)).mean() < 25:
        return []
    blobs = cv2.copyMakeBorder(random.uniform(0.2, 1, (5, 3)), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    alpha = (12 * (cv2.resize(blobs, pixels.shape[1::-1]) - 0.3)).clip(0, 1)
    return [as_cutout(pixels, alpha)]
