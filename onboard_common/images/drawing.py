"""Draw boxes and text on BGR pictures, in place."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from onboard_common.arrays import Array, Box

Colour = tuple[int, int, int]  # blue, green and red, from 0 to 255
GREEN = (80, 220, 80)
AMBER = (0, 190, 255)
RED = (60, 60, 255)
WHITE = (255, 255, 255)

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.5


class Mark(NamedTuple):
    """A coloured box with a caption, to show in a picture, on the review page or in Foxglove."""

    box: Box
    colour: Colour
    text: str = ""


def draw_text(picture: Array, text: str, x: int, y: int, colour: Colour = WHITE) -> None:
    """Draw text on a black background, with its bottom left near (x, y) but inside the picture."""
    (width, height), descent = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
    x, y = max(min(x, picture.shape[1] - width), 0), max(y, height + 2)
    cv2.rectangle(picture, (x, y - height - 2), (x + width, y + descent), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)


def draw_box(picture: Array, box: Sequence[float], colour: Colour, text: str = "") -> None:
    """Draw the box (x_min, y_min, x_max, y_max), with `text` above it."""
    left, top, right, bottom = (round(float(side)) for side in box)
    cv2.rectangle(picture, (left, top), (right, bottom), colour, 2)
    if text:
        draw_text(picture, text, left, top - 6, colour)


def contact_sheet(
    pictures: Sequence[tuple[Array, str]], columns: int = 4, tile: tuple[int, int] = (400, 300)
) -> Array:
    """Arrange pictures with captions in a grid. Each is resized to `tile`, (width, height)."""
    width, height = tile
    rows = max(math.ceil(len(pictures) / columns), 1)
    sheet = np.zeros((rows * height, columns * width, 3), np.uint8)
    for index, (picture, caption) in enumerate(pictures):
        small = cv2.resize(picture, tile, interpolation=cv2.INTER_AREA)
        draw_text(small, caption, 2, height - 7)
        y, x = index // columns * height, index % columns * width
        sheet[y : y + height, x : x + width] = small
    return sheet
