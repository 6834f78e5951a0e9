"""The real CADDY sample, as a moving vehicle in poor water would see it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from dare_ros.signs.classifier import Classifier
from dare_ros.training.data.layouts import read_folder
from dare_ros.training.underwater_augmentation import motion_blur
from onboard_common.arrays import Array
from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import Frame

Views = tuple[Array, Array]
Change = Callable[[Array], Array]


def warped(degrees: float, scale: float = 1) -> Change:
    """Return a change that rolls and scales about the diver's chest, to keep the hand in view."""

    def change(picture: Array) -> Array:
        matrix = cv2.getRotationMatrix2D((320, 280), degrees, scale)
        matrix[1, 2] -= 20 * (1 - math.cos(math.radians(degrees)))
        smooth = cv2.GaussianBlur(picture, (0, 0), 0.35 / scale) if scale < 1 else picture
        return cv2.warpAffine(smooth, matrix, (640, 480), borderMode=cv2.BORDER_REPLICATE)

    return change


DIVE_CONDITIONS: dict[str, Change] = {
    "As it is": lambda picture: picture,
    "No red": lambda picture: picture * np.array([1, 1, 0], np.uint8),
    "Haze of 60%": lambda picture: (0.4 * picture + (102, 90, 54)).astype(np.uint8),
    "Blur of sigma 2": lambda picture: cv2.GaussianBlur(picture, (0, 0), 2),
    "A streak of 9 pixels": lambda picture: motion_blur(picture, 9, 0),
    "A streak of 13 pixels": lambda picture: motion_blur(picture, 13, 0),
    "Rolled 25 degrees": warped(25),
    "Rolled -35 degrees": warped(-35),
    "0.6 of the size": warped(0, 0.6),
}
CONDITIONS = DIVE_CONDITIONS | {
    "Blur of sigma 3": lambda picture: cv2.GaussianBlur(picture, (0, 0), 3),
    "A streak of 21 pixels": lambda picture: motion_blur(picture, 21, 0),
    "0.4 of the size": warped(0, 0.4),
    "Grey": lambda picture: cv2.transform(picture, np.tile([0.114, 0.587, 0.299], (3, 1))),
}
ROLLS = range(-165, 181, 15)


def read_sample(folder: Path) -> list[tuple[str, Views]]:
    """Return each pair of the sample with its true label."""
    return [
        (each.label, (each.left.read().bgr(), each.right.read().bgr()))
        for each in read_folder(FileTree(folder))
        if each.right
    ]


def _counts(model: Classifier, sample: list[tuple[str, Views]], change: Change) -> Counter[str]:
    counts = Counter[str]()
    for label, (left, right) in sample:
        action = model.classify(Frame(change(left)), Frame(change(right)))
        is_right = action.label == label
        counts.update(
            pairs=1,
            right=is_right,
            accepted=action.accepted,
            wrong=action.accepted and not is_right,
        )
    return counts


def still_rows(model: Classifier, sample: list[tuple[str, Views]]) -> Iterator[list[object]]:
    """Yield each condition, its pairs, and how many were right, accepted, and accepted wrongly."""
    for name, change in CONDITIONS.items():
        yield [name, *_counts(model, sample, change).values()]
    rolled = Counter[str]()
    for degrees in ROLLS:
        rolled.update(_counts(model, sample, warped(degrees)))
    yield ["Every roll, in steps of 15 degrees", *rolled.values()]
