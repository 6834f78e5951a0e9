"""Geometric augmentation: training scenes made by moving, scaling and joining real frames.

A scene also records which of a teacher's *tokens* (its feature vectors, one for each cell of each
source image) lies at each place, so that a student can learn the teacher's features from it.
"""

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
from onboard_common.training.detection.degradation import shift_colours

# The size in pixels at which the source images are kept.
WIDTH = 640
HEIGHT = 480
FULL_SIZE = np.array([WIDTH, HEIGHT] * 2, np.float32)  # turns a box in fractions into pixels

# The grid of the teacher's tokens over one source image.
TOKEN_ROWS = 21
TOKEN_COLUMNS = 28

# The grid of `Scene.tokens`, and its value where the scene shows no source image.
SOURCE_ROWS = 48
SOURCE_COLUMNS = 64
NO_TOKEN = -1


@dataclass(frozen=True)
class ViewSettings:
    """How a source image is moved into a scene. Wider ranges and higher chances give variety."""

    log_zoom: tuple[float, float] = (-0.45, 0.5)  # the range of the zoom's natural logarithm
    stretch: float = 0.07  # the standard deviation of each axis's further log scale
    roll: float = 3.0  # the standard deviation of the rotation, in degrees
    # The chance to shift the image up, as a lowered camera does, and the most, in scene heights.
    lowered_chance: float = 0.25
    max_lowering: float = 0.3
    mirror_chance: float = 0.5
    recolour_chance: float = 0.5
    mosaic_chance: float = 0.25  # that a scene is two views side by side


@dataclass(frozen=True)
class VisibilitySettings:
    """How much of an object must be in view. Raising a value leaves more out of the loss."""

    min_side: float = 6 / HEIGHT  # of any object, in scene heights
    min_cut_side: float = 20 / HEIGHT  # of what the scene's edge leaves, in scene heights
    min_width_share: float = 0.35  # of the whole object; an arm alone is too little
    min_height_share: float = 0.12  # of the whole object; the feet alone are enough
    enough_share: float = 0.7  # this share of a side is enough however small the object is


VIEW = ViewSettings()
VISIBILITY = VisibilitySettings()


@dataclass
class Scene:
    """One training picture with its labels."""

    pixels: Array  # BGR uint8, (height, width, 3)
    objects: Detections  # in pixels
    # (SOURCE_ROWS, SOURCE_COLUMNS): at each place, an index into the tokens of all source images.
    tokens: Array
    # If given, uint8 (height, width). Pasting a cutout sets it to 0 where the cutout lies.
    uncovered: Array | None = None


def decode_images(paths: Sequence[Path]) -> Array:
    """Return the pictures as BGR uint8 (N, HEIGHT, WIDTH, 3).

    The array is backed by a temporary file, so that memory does not grow with the data set.
    """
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
    """Return one view, or at times a mosaic of two, which puts objects beside other backgrounds.

    `view` is called with the generator, a width and a height in pixels, and the number of columns
    that its `tokens` must have.
    """
    if random.random() > VIEW.mosaic_chance:
        return view(random, width, height, SOURCE_COLUMNS)
    left_eighths = int(random.integers(3, 6))
    left, right = (
        view(random, width * eighths // 8, height, SOURCE_COLUMNS * eighths // 8)
        for eighths in (left_eighths, 8 - left_eighths)
    )
    shifted = right.objects.xyxy + np.array([left.pixels.shape[1], 0] * 2, np.float32)
    return Scene(
        np.hstack([left.pixels, right.pixels]),
        Detections.concatenate([left.objects, replace(right.objects, xyxy=shifted)]),
        np.hstack([left.tokens, right.tokens]),
    )


class RealScenes:
    """Makes random views of real images.

    `images` come from `decode_images`. `objects` holds each image's labels, in fractions of the
    image. `weights` (N,) says how often each image is drawn.
    """

    def __init__(self, images: Array, objects: Sequence[Detections], weights: Array) -> None:
        self._images, self._objects, self._cumulative = images, objects, weights.cumsum()

    def make(self, random: np.random.Generator, width: int, height: int) -> Scene:
        """Return a new scene of `width` x `height` pixels."""
        return one_or_two(self._view, random, width, height)

    def _view(self, random: np.random.Generator, width: int, height: int, columns: int) -> Scene:
        index, scale, shift = self._choose_crop(random, width, height)
        if random.random() < VIEW.mirror_chance:
            scale, shift = scale * (-1, 1), np.array([width - shift[0], shift[1]])
        roll = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, VIEW.roll), 1)
        matrix = roll @ np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
        image = self._images[index]
        border = image[-1, random.integers(WIDTH)].tolist()  # most likely the ground's colour
        pixels = cv2.warpAffine(image, from_centres(matrix), (width, height), borderValue=border)
        if random.random() < VIEW.recolour_chance:
            pixels = shift_colours(pixels, random)
        from_fractions = matrix * (WIDTH, HEIGHT, 1)
        objects = self._move_objects(self._objects[index], from_fractions, width, height)
        return Scene(pixels, objects, moved_tokens(index, from_fractions, width, height, columns))

    def _choose_crop(
        self, random: np.random.Generator, width: int, height: int
    ) -> tuple[int, Array, Array]:
        """Return an image's index, and the scale (2,) and shift (2,) from it to the scene."""
        index = draw_index(self._cumulative, random)
        zoom = np.exp(random.uniform(*VIEW.log_zoom)) * height / HEIGHT
        scale = zoom * np.exp(random.normal(0, VIEW.stretch, 2))
        slack = np.array([width, height]) - scale * (WIDTH, HEIGHT)
        # Squaring favours the top of the image, where the far objects are.
        shift = slack * random.uniform(0, 1, 2) ** (1, 2)
        if random.random() < VIEW.lowered_chance:
            shift[1] -= random.uniform(0, VIEW.max_lowering) * height
        return index, scale, shift

    def _move_objects(
        self, objects: Detections, matrix: Array, width: int, height: int
    ) -> Detections:
        """Move an image's labels into the scene. A subclass may add labels that the view gives."""
        return moved_objects(objects, matrix, width, height)


def draw_index(cumulative_weights: Array, random: np.random.Generator) -> int:
    """Draw one index, given the running sum (N,) of the weights."""
    return int(np.searchsorted(cumulative_weights, random.random() * cumulative_weights[-1]))


def moved_tokens(index: int, matrix: Array, width: int, height: int, columns: int) -> Array:
    """Return the `Scene.tokens` (SOURCE_ROWS, columns) of a view of the source image `index`.

    `matrix` (2, 3) maps fractions of that image to the pixels of the `width` x `height` view.
    """
    tokens_an_image = TOKEN_ROWS * TOKEN_COLUMNS
    tokens = np.arange(tokens_an_image, dtype=np.int32) + index * tokens_an_image
    to_tokens = np.diag([TOKEN_COLUMNS, TOKEN_ROWS])
    from_cells = np.diag([width / columns, height / SOURCE_ROWS, 1])
    return cv2.warpAffine(
        tokens.reshape(TOKEN_ROWS, TOKEN_COLUMNS),
        from_centres(to_tokens @ cv2.invertAffineTransform(matrix) @ from_cells),
        (columns, SOURCE_ROWS),
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        borderValue=(NO_TOKEN,),
    )


def from_centres(matrix: Array) -> Array:
    """Convert an affine matrix (2, 3) for `cv2.warpAffine`.

    Our coordinates start at the corner of the first pixel, and OpenCV's at its centre.
    """
    centred = matrix.copy()
    centred[:, 2] += (matrix[:, 0] + matrix[:, 1]) / 2 - 0.5
    return centred


def transform_boxes(boxes: Array, matrix: Array) -> tuple[Array, Array]:
    """Return the centres (N, 2) and half sizes (N, 2) of boxes (N, 4) after an affine `matrix`.

    Each box is rotated as the ellipse inside it, since an object does not fill its box's corners.
    """
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    return centres, halves


def moved_objects(objects: Detections, matrix: Array, width: int, height: int) -> Detections:
    """Return the objects that are in a `width` x `height` view, with boxes clipped to it.

    `matrix` (2, 3) maps the objects' coordinates to the view's pixels. An object of which too
    little is left becomes an ignored region.
    """
    centres, halves = transform_boxes(objects.xyxy, matrix)
    clipped = np.hstack([centres - halves, centres + halves]).clip(0, [width, height] * 2)
    ignored = objects.data["ignored"] | is_sliver(clipped, 2 * halves, height)
    moved = replace(objects, xyxy=clipped.astype(np.float32)).with_data(ignored=ignored)
    return moved[box_area(clipped) > 0]


def is_sliver(seen: Array, sizes: Array, height: int) -> Array:
    """Return which objects (N,) show too little of themselves for a network to find them.

    `seen` (N, 4) are the visible boxes, `sizes` (N, 2) the whole objects' widths and heights, and
    `height` is the scene's. All are in pixels.
    """
    shares = (VISIBILITY.min_width_share, VISIBILITY.min_height_share)
    needed = np.maximum(np.minimum(sizes, height) * shares, VISIBILITY.min_cut_side * height)
    needed = np.minimum(needed, VISIBILITY.enough_share * sizes).clip(VISIBILITY.min_side * height)
    return np.asarray((seen[:, 2:] - seen[:, :2] < needed).any(1))
