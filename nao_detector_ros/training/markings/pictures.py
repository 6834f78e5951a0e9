"""A picture with its markings labelled, and random views of such pictures."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from nao_detector_ros.markings.found import MARK_KINDS
from nao_detector_ros.markings.grid import HEIGHT, MARK_SIDE, WIDTH
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import find_images, read_image
from onboard_common.training.detection.labels import as_objects
from onboard_common.training.detection.scenes import decode_images, from_centres

SIZE = (WIDTH, HEIGHT)
PAINT, FIELD = 0, 1  # the channels of a mask
_MASK_FILE_VALUES = {"other": 0, "field": 1, "line": 2}


@dataclass(frozen=True)
class MarkedPicture:
    """A BGR picture (HEIGHT, WIDTH, 3) with its labels."""

    pixels: Array
    # (HEIGHT, WIDTH, 2): how sure it is, from 0 to 255, that a pixel shows the paint of a line, and
    # that it lies within the carpet's edge. Whatever stands on the carpet does not move that edge.
    mask: Array
    # Boxes of MARK_SIDE about the marks, and regions that are ignored. The class is the MarkKind.
    marks: Detections


@dataclass(frozen=True)
class ViewSettings:
    """How views vary. Wider ranges give more variety."""

    log_zoom: tuple[float, float] = (0.0, 0.6)
    near_chance: float = 0.12  # that the zoom is instead in the next range, as a lower camera's
    near_log_zoom: tuple[float, float] = (0.6, 1.4)
    max_log_stretch: float = 0.25  # further zoom along one axis
    roll: float = 5.0  # a standard deviation in degrees


SETTINGS = ViewSettings()


def marks_at(points: Array, kinds: Array, ignored: Array) -> Detections:
    """Return the labels for marks at `points` (N, 2), with `kinds` (N,) from MARK_KINDS."""
    boxes = np.hstack([points - MARK_SIDE / 2, points + MARK_SIDE / 2]).astype(np.float32)
    labels = Detections(boxes, np.ones(len(boxes)), kinds.astype(int), {"ignored": ignored})
    return labels[((points >= 0) & (points < SIZE)).all(1)]


def unknown_marks() -> Detections:
    """Return the labels of a picture in which no kind of mark is labelled."""
    whole = np.array([[0, 0, WIDTH, HEIGHT]], np.float32)
    return Detections.concatenate([as_objects(whole, id_, True) for id_ in range(len(MARK_KINDS))])


def read_masked_pictures(folder: Path) -> dict[Path, MarkedPicture]:
    """Read `images/NAME.jpg` with `masks/NAME.png`, which is 1 on the field and 2 on a line."""
    paths = find_images(folder / "images") if (folder / "images").is_dir() else []
    if not paths:
        raise InputError(f"{folder}: no pictures in a folder named images")
    pictures = {}
    for path, pixels in zip(paths, decode_images(paths), strict=True):
        mask_file = folder / "masks" / f"{path.stem}.png"
        if not mask_file.is_file():
            raise InputError(f"{path} has no mask {mask_file}")
        values = read_image(mask_file).bgr()[..., 0]
        if values.max() > _MASK_FILE_VALUES["line"]:
            raise InputError(f"{mask_file}: a mask is 0 off the field, 1 on it, and 2 on a line")
        planes = [values == _MASK_FILE_VALUES["line"], values != _MASK_FILE_VALUES["other"]]
        mask = cv2.resize(255 * np.dstack(planes).astype(np.uint8), SIZE)
        pictures[path] = MarkedPicture(pixels, mask, unknown_marks())
    return pictures


def random_view(picture: MarkedPicture, random: np.random.Generator) -> MarkedPicture:
    """Return a zoomed, turned and perhaps mirrored part of the picture."""
    is_near = random.random() < SETTINGS.near_chance
    log_zoom = random.uniform(*(SETTINGS.near_log_zoom if is_near else SETTINGS.log_zoom))
    stretch = (SETTINGS.max_log_stretch * random.uniform(-1, 1) * np.array([1, -1])).clip(0)
    zoom = np.exp(log_zoom + stretch)
    # Squaring favours the top of the picture, where the boundary and the thin lines are.
    shift = (1 - zoom) * SIZE * random.random(2) ** (1, 1 if is_near else 2)
    roll = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), random.normal(0, SETTINGS.roll), 1)
    matrix = roll @ np.array([[zoom[0], 0, shift[0]], [0, zoom[1], shift[1]], [0, 0, 1]])
    view = _warped(picture, matrix)
    return mirrored(view) if random.random() < 0.5 else view


def mirrored(picture: MarkedPicture) -> MarkedPicture:
    """Return a copy with left and right exchanged."""
    marks = picture.marks
    boxes = marks.xyxy.copy()
    boxes[:, ::2] = WIDTH - marks.xyxy[:, [2, 0]]
    moved = Detections(boxes, marks.score, marks.class_id, marks.data)
    return MarkedPicture(cv2.flip(picture.pixels, 1), cv2.flip(picture.mask, 1), moved)


def _warped(picture: MarkedPicture, matrix: Array) -> MarkedPicture:
    pixels, mask = (
        cv2.warpAffine(each, from_centres(matrix), SIZE, borderMode=cv2.BORDER_REPLICATE)
        for each in (picture.pixels, picture.mask)
    )
    is_region = picture.marks.xyxy[:, 2] - picture.marks.xyxy[:, 0] > 2 * MARK_SIDE
    marks = picture.marks[~is_region]
    points = (marks.xyxy[:, :2] + marks.xyxy[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    moved = marks_at(points, marks.class_id, marks.data["ignored"])
    return MarkedPicture(pixels, mask, Detections.concatenate([moved, picture.marks[is_region]]))
