"""Turn a mask of the paint into what the network should give on its scanlines, and score it.

`nao_detector_ros.markings.grid` describes the scanlines. A *run* is an unbroken stretch of paint
on one of them. Its middle is a line's centre, if the line crosses the scanline there.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from nao_detector_ros.markings.found import MARK_KINDS
from nao_detector_ros.markings.grid import CELL, HEIGHT, OFFSET_UNIT, STEP, WIDTH, split_grids
from nao_detector_ros.training.markings.pictures import FIELD, PAINT, MarkedPicture
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.heatmaps import heatmap_loss, heatmap_targets


@dataclass(frozen=True)
class TargetSettings:
    """Which runs are lines, and how the parts of the loss are weighted."""

    sure_level: int = 128  # of the mask; from here a pixel is paint
    doubt_level: int = 50  # between this and the above, it is left out of the loss
    # A line that leans less from a scanline's normal is to be found on it, and one that leans more
    # than the second angle is not. In between, either answer is right.
    max_found_angle: float = math.radians(55)
    min_missed_angle: float = math.radians(66)
    max_taper: float = math.radians(24)  # between a run's two edges; more shows a corner
    min_reach: float = 5.0  # pixels beside a thin line's centre that learn its offset
    line_weight: float = 3.0  # of a sample on a line, against one on the carpet
    offset_weight: float = 2.0
    angle_weight: float = 2.0
    field_weight: float = 6.0
    marks_weight: float = 0.25


SETTINGS = TargetSettings()


class Targets(NamedTuple):
    """The targets for one picture, in the layout of `Scans`.

    On a scanline, the first value is 1 at a line, 0 elsewhere, and NaN where it is not known.
    """

    vertical: Array
    horizontal: Array
    field: Array
    marks: Array


def targets_of(picture: MarkedPicture) -> Targets:
    """Return the targets for a picture's labels."""
    paint = np.ascontiguousarray(picture.mask[..., PAINT])
    angles = _edge_angles(paint)
    is_paint = (paint >= SETTINGS.sure_level).astype(np.uint8)
    depths = cv2.distanceTransform(is_paint, cv2.DIST_L2, 3)
    across = np.pi / 2 - angles
    return Targets(
        _scanline_targets(paint.T, angles.T, depths.T),
        _scanline_targets(paint, across - np.pi * (across > np.pi / 2), depths),
        picture.mask[STEP // 2 :: STEP, CELL // 2 :: CELL, FIELD].T / np.float32(255),
        mark_targets(picture.marks, CELL),
    )


def mark_targets(marks: Detections, cell: float) -> Array:
    """Return the `heatmap_targets` of the marks, on a grid with cells of this many pixels."""
    boxes = np.where(marks.data["ignored"][:, None], marks.xyxy.clip(0), marks.xyxy)
    shape = (round(HEIGHT / cell), round(WIDTH / cell), len(MARK_KINDS))
    return heatmap_targets(replace(marks, xyxy=boxes), shape, cell)


def _edge_angles(paint: Array) -> Array:
    """Return the direction of the nearby edges at half the size, from the structure tensor.

    It runs from -pi / 2 to pi / 2, and is positive for an edge that falls toward the right.
    """
    small = cv2.GaussianBlur(cv2.resize(paint, (WIDTH // 2, HEIGHT // 2)), (3, 3), 0)
    x, y = (cv2.Scharr(small, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    cosine, sine = (cv2.blur(each, (5, 5)) for each in (y * y - x * x, -2 * x * y))
    doubled = cv2.phase(cosine, sine)
    return np.asarray(doubled / 2 - np.float32(np.pi) * (doubled > np.pi))


def _scanline_targets(paint: Array, angles: Array, depths: Array) -> Array:
    """Return the targets (3, scanlines, samples) for scanlines along the rows of `paint`.

    `angles` has half the size, and `depths` is each painted pixel's distance from the carpet.
    """
    rows = np.arange(CELL // 2, len(paint), CELL)
    levels = (paint[rows - 1].astype(np.int16) + paint[rows]) // 2
    length = levels.shape[1]
    targets = np.zeros((3, len(rows), length // STEP), np.float32)
    highest = levels.reshape(len(rows), -1, STEP).max(2)
    targets[0, highest >= SETTINGS.doubt_level] = np.nan
    places, nearest = (np.arange(length // STEP) + 0.5) * STEP, np.full(targets.shape[1:], np.inf)
    scanlines, ends = np.nonzero(
        np.diff(levels >= SETTINGS.sure_level, prepend=False, append=False)
    )
    for scanline, (start, end) in zip(scanlines[::2], ends.reshape(-1, 2).tolist(), strict=True):
        row, centre, half = rows[scanline], (start + end) / 2, (end - start) / 2
        first, last = (float(angles[row // 2, each // 2]) for each in (start, end - 1))
        angle = (first + last) / 2
        is_line = (
            start > 0
            and end < length
            and abs(first - last) < SETTINGS.max_taper
            and abs(angle) < SETTINGS.min_missed_angle
            # Otherwise the run goes along one line, and merely ends at two others.
            and half * math.cos(angle) < 1.5 * depths[row, int(centre)] + 2
        )
        distances = np.abs(centre - places)
        own = (distances <= max(half, SETTINGS.min_reach)) & (distances < nearest[scanline])
        if not is_line:
            targets[0, scanline, own & np.isinf(nearest[scanline])] = 0
            continue
        nearest[scanline, own] = distances[own]
        targets[0, scanline, own] = 1 if abs(angle) < SETTINGS.max_found_angle else np.nan
        targets[1, scanline, own] = ((centre - places[own]) / OFFSET_UNIT).clip(-1, 1)
        targets[2, scanline, own] = angle
    return targets


def markings_loss(grids: Tensor, targets: list[Tensor]) -> Tensor:
    """Return the loss of a batch of grids. `targets` holds the stacked fields of `Targets`."""
    scans, (vertical, horizontal, field, marks) = split_grids(grids.float()), targets
    found = torch.cat([scans.vertical.flatten(2), scans.horizontal.flatten(2)], 2)
    wanted = torch.cat([vertical.flatten(2), horizontal.flatten(2)], 2)
    is_line = (wanted[:, 0] == 1).float()
    weights = wanted[:, 0].isfinite() + (SETTINGS.line_weight - 1) * is_line
    score_loss = binary_cross_entropy_with_logits(found[:, 0], is_line, weights, reduction="sum")
    # A wide line has many samples far from its centre, and those matter little.
    nearness = is_line * (1.2 - wanted[:, 1].abs().floor())
    offset_loss, angle_loss = ((found[:, 1:] - wanted[:, 1:]).abs() * nearness[:, None]).sum((0, 2))
    line_loss = (
        score_loss / SETTINGS.line_weight
        + SETTINGS.offset_weight * offset_loss
        + SETTINGS.angle_weight * angle_loss
    )
    loss: Tensor = (
        line_loss / nearness.sum().clamp(min=len(grids))
        + SETTINGS.field_weight * binary_cross_entropy_with_logits(scans.field, field)
        + SETTINGS.marks_weight * heatmap_loss(scans.marks, marks)
    )
    return loss
