"""The parts of a review page: lanes, the events in them, and the events' pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from onboard_common.arrays import Array, Box
from onboard_common.images.drawing import Mark, draw_box
from onboard_common.images.scaling import resample

Tone = Literal["plain", "good", "doubtful", "bad"]  # shown as a colour

CROP_SIDE = 112  # pixels
SCENE_SIDE = 320  # pixels, of the longer side
CROP_MARGIN = 1.5  # a crop covers this many times its box's longer side
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1)


@dataclass(frozen=True)
class Lane:
    """A row of the timeline, for one kind of event.

    `form` says how its events also appear below the timeline: as `cards` with text and pictures,
    as a `gallery` of single pictures, or, with `timeline`, not at all.
    """

    name: str
    form: Literal["cards", "gallery", "timeline"]
    shows_times: bool = True  # False for a gallery whose pictures' captions give their own


@dataclass(frozen=True)
class Tile:
    """A picture with a caption."""

    jpeg: bytes | None  # None if the recording holds no images
    caption: str
    detail: str = ""
    tone: Tone = "plain"
    strip: str | None = ""  # the heading of its row within a card; None puts it beside the rows
    rank: int = 1  # if the page gets too large, the highest ranks are left out first


@dataclass(frozen=True)
class Event:
    """Something that happened from `start` to `end`, in seconds from the recording's start."""

    lane: Lane
    start: float
    end: float
    title: str
    tone: Tone = "plain"
    notes: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    group: str = ""  # its heading within a gallery


def _jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, _JPEG_OPTIONS)[1].tobytes()


def crop_jpeg(picture: Array, box: Box) -> bytes:
    """Return a square around the box as a JPEG. It is moved and shrunk to fit the BGR picture."""
    size, corners = np.array(picture.shape[1::-1]), np.reshape(box, (2, 2))
    side = int(np.clip(CROP_MARGIN * np.ptp(corners, axis=0).max(), 2, size.min()))
    x, y = np.clip(corners.mean(0) - side / 2, 0, size - side).astype(int)
    return _jpeg(resample(picture[y : y + side, x : x + side], (CROP_SIDE, CROP_SIDE)))


def scene_jpeg(picture: Array, marks: Sequence[Mark]) -> bytes:
    """Return the whole BGR picture as a small JPEG, with the marks' boxes drawn on it."""
    scale = SCENE_SIDE / max(picture.shape[:2])
    width, height = (max(round(side * scale), 1) for side in picture.shape[1::-1])
    small = resample(picture, (width, height))
    for mark in marks:
        draw_box(small, [side * scale for side in mark.box], mark.colour)
    return _jpeg(small)
