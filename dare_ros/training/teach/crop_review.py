"""Show the user the crops that teaching found, drop those they strike out, and refuse too few.

Crops are numbered from 1, in the order of the sheet. The same data gives the same numbers.
"""

import re
from collections.abc import Collection
from itertools import groupby

import cv2
import numpy as np

from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import Sample
from dare_ros.training.teach.hand_crops import HandCrop
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.drawing import RED, contact_sheet, draw_text
from onboard_common.progress import note, warn

SHEET_COLUMNS = 12
TILE_SIDE = 120  # pixels
MIN_FOUND_SHARE = 0.5  # of a sign's samples must show a hand


def parse_numbers(texts: Collection[str]) -> frozenset[int]:
    """Return the numbers in texts such as `3,7` or `12-15`, or raise InputError."""
    numbers: set[int] = set()
    for part in " ".join(texts).replace(",", " ").split():
        match = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part, re.ASCII)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or 0 in span:
            raise InputError(f"--strike-out {part[:30]}: give the sheet's numbers, as 3,7,12-15")
        numbers.update(span)
    return frozenset(numbers)


def without_struck_out(crops: list[HandCrop], struck_out: Collection[int]) -> list[HandCrop]:
    """Return the crops whose numbers are not struck out. A number with no crop is an error."""
    if (highest := max(struck_out, default=0)) > len(crops):
        raise InputError(f"--strike-out {highest}: there are only {len(crops)} crops")
    return [crop for number, crop in enumerate(crops, 1) if number not in struck_out]


def draw_crop_sheet(crops: list[HandCrop], struck_out: Collection[int]) -> Array:
    """Return a BGR contact sheet of every crop with its number. Each label begins a new row."""
    tiles: list[tuple[Array, str]] = []
    for label, numbered in groupby(enumerate(crops, 1), lambda each: each[1].label):
        tiles += [(_tile(crop, number, number in struck_out), label) for number, crop in numbered]
        tiles += [(np.zeros_like(tiles[0][0]), "")] * (-len(tiles) % SHEET_COLUMNS)
    return contact_sheet(tiles, SHEET_COLUMNS, (TILE_SIDE, TILE_SIDE))


def _tile(crop: HandCrop, number: int, is_struck_out: bool) -> Array:
    tile = cv2.resize(crop.picture, (TILE_SIDE, TILE_SIDE), interpolation=cv2.INTER_AREA)
    if is_struck_out:
        cv2.line(tile, (0, 0), (TILE_SIDE, TILE_SIDE), RED, 3)
        cv2.line(tile, (0, TILE_SIDE), (TILE_SIDE, 0), RED, 3)
    draw_text(tile, str(number), 2, 0)
    return tile


def require_enough_hands(samples: dict[str, list[Sample]], crops: list[HandCrop]) -> None:
    """Raise InputError if a sign has no crop in most of its samples, and tell of any other loss."""
    too_few = []
    for sign, own in samples.items():
        if sign == NONE:
            continue
        own_crops = [crop for crop in crops if crop.label == sign]
        with_hand = {id(crop.sample) for crop in own_crops}
        missed = [sample for sample in own if id(sample) not in with_hand]
        if len(with_hand) < MIN_FOUND_SHARE * len(own):
            too_few.append(f"{sign} ({len(with_hand)} of {len(own)})")
        elif missed:
            count = f"{len(missed)} of the {len(own)} pictures of {sign}"
            note(f"{count} give no crop or are struck out, such as {missed[0].place}")
        if sum(crop.is_detected for crop in own_crops) < MIN_FOUND_SHARE * len(own_crops):
            warn(f"the detector misses most of your boxes of {sign}, and so would the vehicle")
    if too_few:
        raise InputError(
            f"most pictures give no crop of a hand for {', '.join(too_few)}: record nearer, in "
            "better light or in coloured gloves, or give hand boxes"
        )
    if not crops:
        raise InputError("the data holds no hand to learn from")
