"""Zoomed copies of labelled frames, from which the teacher learns very near and very far robots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.scenes import (
    FULL_SIZE,
    HEIGHT,
    WIDTH,
    draw_index,
    from_centres,
    moved_objects,
)

# A BGR picture (HEIGHT, WIDTH, 3), and its labels in fractions of the picture.
View = tuple[Array, Detections]


@dataclass(frozen=True)
class ZoomSettings:
    """How the views are made. Wider ranges and higher chances give more variety."""

    far_chance: float = 0.35  # that a view is four frames at half their size
    near_zoom: tuple[float, float] = (1.3, 4.0)  # the range of the other views' magnification
    degraded_chance: float = 0.5


SETTINGS = ZoomSettings()


def zoomed_view(
    images: Array, objects: Sequence[Detections], weights: Array, random: np.random.Generator
) -> View:
    """Return a random view of the `images`, which are drawn by their `weights` (N,).

    `objects` holds each image's labels in fractions. Only images that show something are used.
    """
    cumulative = np.cumsum(weights * [not each.data["ignored"].all() for each in objects])
    sources = [draw_index(cumulative, random) for _ in range(4)]
    views = [(images[index], objects[index]) for index in sources]
    is_far = random.random() < SETTINGS.far_chance
    picture, labels = _two_by_two(views) if is_far else _close_up(*views[0], random)
    if random.random() < SETTINGS.degraded_chance:
        picture = degrade(picture, random)
    return picture, labels


def _two_by_two(views: list[View]) -> View:
    """Tile a picture with four views at half their size."""
    tiles = [cv2.resize(picture, (WIDTH // 2, HEIGHT // 2)) for picture, _ in views]
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)
    labels = [
        replace(objects, xyxy=(objects.xyxy + np.tile(corner, 2)) / 2)
        for (_, objects), corner in zip(views, corners, strict=True)
    ]
    return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]), Detections.concatenate(labels)


def _close_up(picture: Array, objects: Detections, random: np.random.Generator) -> View:
    """Magnify the picture about some point of one of its objects."""
    box = random.choice(objects.xyxy[~objects.data["ignored"]])
    zoom, size = np.exp(random.uniform(*np.log(SETTINGS.near_zoom))), FULL_SIZE[:2]
    shift = random.uniform(0.2, 0.8, 2) - zoom * random.uniform(box[:2], box[2:])
    matrix = np.column_stack([zoom * np.eye(2), shift.clip(1 - zoom, 0) * size])
    moved = moved_objects(objects, matrix * (*size, 1), WIDTH, HEIGHT)
    magnified = cv2.warpAffine(picture, from_centres(matrix), (WIDTH, HEIGHT))
    return magnified, replace(moved, xyxy=moved.xyxy / FULL_SIZE)
