"""What a review page is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from onboard_common.arrays import Array, Box
from onboard_common.images.drawing import Mark, draw_box
from onboard_common.images.scaling import resample

Tone = Literal["plain", "good", "doubtful", "bad"]
CROP_SIDE, SCENE_SIDE = 112, 320
CROP_ROOM = 1.5  # times the box's longer side
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1)


@dataclass(frozen=True)
class Lane:
    """A row of the timeline. Below the timeline its events are cards, a gallery, or not shown."""

    name: str
    form: Literal["cards", "gallery", "timeline"]


@dataclass(frozen=True)
class Tile:
    jpeg: bytes | None  # None if the recording holds no images
    caption: str
    detail: str = ""
    tone: Tone = "plain"
    strip: str | None = ""  # the heading of its row within a card; None beside the rows
    rank: int = 1  # on a full page, the pictures of the highest rank are left out first


@dataclass(frozen=True)
class Event:
    lane: Lane
    start: float  # seconds
    end: float
    title: str
    tone: Tone = "plain"
    notes: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    group: str = ""  # its heading within a gallery


def _jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, _JPEG)[1].tobytes()


def crop_jpeg(picture: Array, box: Box) -> bytes:
    """A square around the box, moved and shrunk to lie within the BGR picture."""
    size, corners = np.array(picture.shape[1::-1]), np.reshape(box, (2, 2))
    side = int(np.clip(CROP_ROOM * np.ptp(corners, axis=0).max(), 2, size.min()))
    x, y = np.clip(corners.mean(0) - side / 2, 0, size - side).astype(int)
    return _jpeg(resample(picture[y : y + side, x : x + side], (CROP_SIDE, CROP_SIDE)))


def scene_jpeg(picture: Array, marks: Sequence[Mark]) -> bytes:
    """The whole BGR picture, small, with the marks' boxes."""
    scale = SCENE_SIDE / max(picture.shape[:2])
    width, height = (max(round(side * scale), 1) for side in picture.shape[1::-1])
    small = resample(picture, (width, height))
    for mark in marks:
        draw_box(small, [side * scale for side in mark.box], mark.colour)
    return _jpeg(small)
