"""An endless supply of training scenes: real frames moved, scaled and joined."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_area
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.progress import track
from onboard_common.training.detection.degradation import dye

WIDTH, HEIGHT = 640, 480
FULL_SIZE = np.array([WIDTH, HEIGHT] * 2, np.float32)
TOKEN_ROWS, TOKEN_COLUMNS = 21, 28  # a teacher's features of one image
SOURCE_ROWS, SOURCE_COLUMNS = 48, 64
NO_TOKEN = -1
# In image heights: the least side of a whole object, and of the part that an edge leaves of one.
MIN_SIDE, MIN_CUT_SIDE = 6 / HEIGHT, 20 / HEIGHT
MIN_SHARES = (0.35, 0.12)  # of an object's width and height: feet alone are enough, an arm is not


@dataclass
class Scene:
    pixels: Array  # BGR uint8
    objects: Detections  # in pixels
    # (SOURCE_ROWS, SOURCE_COLUMNS): which of all the images' tokens each place shows, if any.
    tokens: Array


def decode_images(paths: Sequence[Path]) -> Array:
    """BGR (images, HEIGHT, WIDTH, 3) in a temporary file, so memory does not grow with the data."""
    with tempfile.TemporaryFile() as file:
        images = np.asarray(np.memmap(file, np.uint8, "w+", shape=(len(paths), HEIGHT, WIDTH, 3)))
    for image, path in zip(images, track(paths, "reading frames"), strict=True):
        cv2.resize(read_image(path).bgr(), (WIDTH, HEIGHT), image, interpolation=cv2.INTER_AREA)
    return images


def one_or_two(
    view: Callable[[np.random.Generator, int, int, int], Scene],
    random: np.random.Generator,
    width: int,
    height: int,
) -> Scene:
    """Some scenes are two views side by side, which puts objects before other backgrounds.

    `view` takes a width, a height and the columns of its tokens.
    """
    if random.random() > 0.25:
        return view(random, width, height, SOURCE_COLUMNS)
    seam = int(random.integers(3, 6))  # in eighths
    left, right = (
        view(random, width * share // 8, height, SOURCE_COLUMNS * share // 8)
        for share in (seam, 8 - seam)
    )
    shifted = right.objects.xyxy + np.array([left.pixels.shape[1], 0] * 2, np.float32)
    return Scene(
        np.hstack([left.pixels, right.pixels]),
        Detections.concatenate([left.objects, replace(right.objects, xyxy=shifted)]),
        np.hstack([left.tokens, right.tokens]),
    )


class RealScenes:
    """Views of `images`, drawn by `weights`. `objects` are in fractions of each image."""

    def __init__(self, images: Array, objects: Sequence[Detections], weights: Array) -> None:
        self._images, self._objects, self._cumulative = images, objects, weights.cumsum()

    def make(self, random: np.random.Generator, width: int, height: int) -> Scene:
        return one_or_two(self._view, random, width, height)

    def _view(self, random: np.random.Generator, width: int, height: int, columns: int) -> Scene:
        index = int(np.searchsorted(self._cumulative, random.random() * self._cumulative[-1]))
        zoom = np.exp(random.uniform(-0.45, 0.5)) * height / HEIGHT
        scale = zoom * np.exp(random.normal(0, 0.07, 2))
        shift = (np.array([width, height]) - scale * (WIDTH, HEIGHT)) * random.uniform(0, 1, 2) ** (
            1,
            2,
        )
        if random.random() < 0.25:  # a lowered camera leaves only the feet of things in view
            shift[1] -= random.uniform(0, 0.3) * height
        if random.random() < 0.5:
            shift[0] += scale[0] * WIDTH
            scale[0] *= -1
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 3), 1)
        matrix = turn @ np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
        image = self._images[index]
        border = image[-1, random.integers(WIDTH)].tolist()
        pixels = cv2.warpAffine(image, from_centres(matrix), (width, height), borderValue=border)
        if random.random() < 0.5:
            pixels = dye(pixels, random)
        to_image = matrix * (WIDTH, HEIGHT, 1)
        objects = moved_objects(self._objects[index], to_image, width, height)
        return Scene(pixels, objects, moved_tokens(index, to_image, width, height, columns))


def moved_tokens(index: int, matrix: Array, width: int, height: int, columns: int) -> Array:
    """A scene's tokens, where `matrix` (2, 3) takes fractions of image `index` to its pixels."""
    to_tokens = np.diag([TOKEN_COLUMNS, TOKEN_ROWS])
    from_cells = np.diag([width / columns, height / SOURCE_ROWS, 1])
    return cv2.warpAffine(
        np.arange(TOKEN_ROWS * TOKEN_COLUMNS, dtype=np.int32).reshape(TOKEN_ROWS, -1)
        + index * TOKEN_ROWS * TOKEN_COLUMNS,
        from_centres(to_tokens @ cv2.invertAffineTransform(matrix) @ from_cells),
        (columns, SOURCE_ROWS),
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        borderValue=(NO_TOKEN,),
    )


def from_centres(matrix: Array) -> Array:
    """Boxes count from a pixel's corner, but `cv2.warpAffine` from its centre."""
    centred = matrix.copy()
    centred[:, 2] += (matrix[:, 0] + matrix[:, 1]) / 2 - 0.5
    return centred


def moved_objects(objects: Detections, matrix: Array, width: int, height: int) -> Detections:
    """Those in view, in a scene's pixels. `matrix` (2, 3) takes their own units to these."""
    boxes = objects.xyxy
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    # As the bounds of an ellipse: an object does not fill its box's corners.
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    clipped = np.hstack([centres - halves, centres + halves]).clip(0, [width, height] * 2)
    faint = is_sliver(clipped, 2 * halves, height)
    moved = replace(objects, xyxy=clipped.astype(np.float32))
    return moved.with_data(ignored=objects.data["ignored"] | faint)[box_area(clipped) > 0]


def is_sliver(seen: Array, sizes: Array, height: int) -> Array:
    """Which boxes (N, 4) show too little of objects of `sizes` (N, 2) to be asked of a network."""
    sides = seen[:, 2:] - seen[:, :2]
    least = np.maximum(np.minimum(sizes, height) * MIN_SHARES, MIN_CUT_SIDE * height)
    return np.asarray((sides < np.minimum(least, 0.7 * sizes).clip(MIN_SIDE * height)).any(1))
