"""Geometric augmentation: a picture and its objects, zoomed, shifted, mirrored and rolled."""

import math

import cv2
import numpy as np

from dare_ros.divers.detector import HEADING, PRONE, UP
from dare_ros.simulation.signs import Random
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.scenes import (
    NO_TOKEN,
    SOURCE_COLUMNS,
    SOURCE_ROWS,
    Scene,
    from_centres,
    moved_objects,
)

# This share of the enlarged views is aimed at an object, since they would often miss the diver.
AIMED_SHARE = 0.85


def turned_attributes(attributes: Array, matrix: Array, roll: float) -> Array:
    """Return the attributes (N, ATTRIBUTES) after a warp that rolls by `roll` degrees."""
    turned = attributes.copy()
    up = attributes[:, UP] @ matrix[:, :2].T
    turned[:, UP] = up / np.linalg.norm(up, axis=1, keepdims=True)
    turned[:, HEADING.start + 1] *= np.sign(np.linalg.det(matrix[:, :2]))
    if abs(roll) > 45:  # a swimmer on end looks like a diver who stands
        turned[:, HEADING] = np.nan
        turned[turned[:, PRONE] == 1, PRONE] = np.nan
    return turned


def random_warp(
    picture: Array,
    objects: Detections,
    size: tuple[int, int],
    zoom: float,
    roll: float,
    random: Random,
) -> Array:
    """Return a matrix (2, 3) from the picture's pixels to those of a view of `size`.

    At a `zoom` of 1 the picture has the view's area. `roll` is in degrees, and `objects` are in
    fractions of the picture.
    """
    view, own = np.array(size), np.array(picture.shape[1::-1])
    scale = zoom * math.sqrt(view.prod() / own.prod()) * np.exp(random.normal(0, 0.04, 2))
    slack = view - scale * own
    shift = slack * random.uniform(0, 1, 2)
    boxes = objects.xyxy[~objects.data["ignored"]]
    if len(boxes) and random.random() < AIMED_SHARE:
        low, high = boxes[random.integers(len(boxes))].reshape(2, 2)
        aim = (low + (high - low) * random.uniform(0.25, 0.75, 2)) * own
        aimed = view * random.uniform(0.25, 0.75, 2) - scale * aim
        shift = np.where(slack < 0, aimed.clip(slack, 0), shift)
    matrix = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
    if random.random() < 0.5:
        matrix[0] = size[0] * matrix[2] - matrix[0]
    return np.asarray(cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), roll, 1) @ matrix)


def warped_scene(
    picture: Array, objects: Detections, matrix: Array, size: tuple[int, int], random: Random
) -> Scene:
    """Apply a matrix of `random_warp`. The scene shows none of a teacher's tokens."""
    scale, own = math.sqrt(abs(np.linalg.det(matrix[:, :2]))), picture.shape[1::-1]
    if scale < 0.6:  # warpAffine does not average
        picture = cv2.GaussianBlur(picture, (0, 0), 0.4 / scale)
    border = random.random()
    pixels = cv2.warpAffine(
        picture,
        from_centres(matrix),
        size,
        borderMode=cv2.BORDER_REPLICATE if border < 0.25 else cv2.BORDER_CONSTANT,
        borderValue=(0, 0, 0) if border > 0.9 else picture[len(picture) // 2, 0].tolist(),
    )
    roll = math.degrees(math.atan2(matrix[0, 1], matrix[1, 1]))
    attributes = turned_attributes(objects.data["attributes"], matrix, roll)
    moved = moved_objects(objects.with_data(attributes=attributes), matrix * (*own, 1), *size)
    return Scene(pixels, moved, np.full((SOURCE_ROWS, SOURCE_COLUMNS), NO_TOKEN, np.int32))
