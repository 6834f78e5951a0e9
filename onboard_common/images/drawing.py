"""Drawing primitives, on BGR pictures."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from onboard_common.arrays import Array, Box

Colour = tuple[int, int, int]
GREEN, AMBER, RED, WHITE = (80, 220, 80), (0, 190, 255), (60, 60, 255), (255, 255, 255)
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5


class Mark(NamedTuple):
    """A box as it is shown: in a picture, on a page or by a bag viewer."""

    box: Box
    colour: Colour
    text: str = ""


def draw_text(picture: Array, text: str, x: int, y: int, colour: Colour = WHITE) -> None:
    """Text on a dark plate, moved as needed to stay inside the picture."""
    (width, height), descent = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
    x, y = max(min(x, picture.shape[1] - width), 0), max(y, height + 2)
    cv2.rectangle(picture, (x, y - height - 2), (x + width, y + descent), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)


def draw_box(picture: Array, box: Sequence[float], colour: Colour, text: str = "") -> None:
    left, top, right, bottom = (round(float(side)) for side in box)
    cv2.rectangle(picture, (left, top), (right, bottom), colour, 2)
    if text:
        draw_text(picture, text, left, top - 6, colour)


def contact_sheet(
    pictures: Sequence[tuple[Array, str]], columns: int = 4, tile: tuple[int, int] = (400, 300)
) -> Array:
    """Captioned pictures in a grid."""
    width, height = tile
    rows = max(-(-len(pictures) // columns), 1)
    sheet = np.zeros((rows * height, columns * width, 3), np.uint8)
    for index, (picture, caption) in enumerate(pictures):
        small = cv2.resize(picture, tile, interpolation=cv2.INTER_AREA)
        draw_text(small, caption, 2, height - 7)
        y, x = index // columns * height, index % columns * width
        sheet[y : y + height, x : x + width] = small
    return sheet
