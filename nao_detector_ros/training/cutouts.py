"""Robots cut out of their frames, to be pasted onto other fields."""

from dataclasses import dataclass

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou

MIN_HEIGHT = 70
WORKING_HEIGHT = 80  # GrabCut is slow, and a soft edge is wanted anyway
MAX_HEIGHT = 200


@dataclass(frozen=True)
class Cutout:
    """Exactly the labelled box of a robot."""

    pixels: Array
    alpha: Array


def cut_out_robots(image: Array, boxes: Array) -> list[Cutout]:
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
        cv2.grabCut(
            around,
            mask,
            (0, 0, 0, 0),
            np.zeros((1, 65)),
            np.zeros((1, 65)),
            2,
            cv2.GC_INIT_WITH_MASK,
        )
        alpha = (mask[y0:y1, x0:x1] & 1).astype(np.float32)
        has_head_and_feet = min(band.mean() for band in np.array_split(alpha, 6)) > 0.15
        if has_head_and_feet and 0.35 < alpha.mean() < 0.8:
            shrink = min(MAX_HEIGHT / (bottom - top), 1)
            pixels = cv2.resize(
                image[top:bottom, left:right],
                None,
                fx=shrink,
                fy=shrink,
                interpolation=cv2.INTER_AREA,
            )
            cutouts.append(Cutout(pixels, cv2.GaussianBlur(alpha, (0, 0), 0.6)))
    return cutouts


def paste(scene: Array, cutout: Cutout, box: Array, random: np.random.Generator) -> None:
    """Blend a cutout into `box` (whole pixels, overlapping the scene), lit like the scene."""
    left, top, right, bottom = box
    size = (int(right - left), int(bottom - top))
    pixels, alpha = cv2.resize(cutout.pixels, size), cv2.resize(cutout.alpha, size)
    if random.random() < 0.5:
        pixels, alpha = cv2.flip(pixels, 1), cv2.flip(alpha, 1)
    gains = (_white(scene) / _white(cutout.pixels)) ** random.uniform(0.5, 1) * random.uniform(
        0.7, 1.05
    )
    target = scene[max(top, 0) : bottom, max(left, 0) : right]
    rows = slice(max(-top, 0), max(-top, 0) + target.shape[0])
    columns = slice(max(-left, 0), max(-left, 0) + target.shape[1])
    lit = cv2.transform(pixels[rows, columns], np.diag(gains))
    alpha = alpha[rows, columns]
    target[:] = cv2.blendLinear(lit, target, alpha, 1 - alpha)


def _white(image: Array) -> Array:
    step = max(len(image) // 20, 1)
    pixels = image[::step, ::step].reshape(-1, 3)
    brightest = np.argsort(pixels.min(1))[-max(len(pixels) // 12, 1) :]
    white: Array = pixels[brightest].mean(0) + 10
    return white
