"""Moments turned into the crops that the sign reader trains on."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from dare_ros.signs.crops import window_around
from dare_ros.signs.tree import NONE, PAPER_TREE
from dare_ros.simulation.signs import Random
from dare_ros.training.hand.moments import MIRRORED_SHAPE, SHAPE_UNKNOWN, Moment, is_in_view
from dare_ros.training.murk import murky
from onboard_common.arrays import Array, Box

MARGIN = 1.3  # room around a crop, for the detector's errors
USES = 2  # of each picture, since making one costs about as much as learning from it
HAND_PIXELS = 48  # a hand's length in a crop of any side
ROLL_ERROR = 8  # degrees
# CADDIAN is signed with either hand. Other signs may mean something else in a mirror.
MAY_MIRROR = frozenset(PAPER_TREE.labels)


class Example(NamedTuple):
    crop: Array
    label: str
    shape: Array  # as `Moment.hand_shape`


def window_margin(side: int) -> float:
    """For `window_around`, so that a hand is HAND_PIXELS long in a crop of that side."""
    return side / (2 * HAND_PIXELS)


def _decoy(moment: Moment, hands: Sequence[Box], random: Random) -> Array | None:
    """Where the detector may wrongly point: a resting hand, or the mask, gear and bubbles."""
    resting = moment.resting(False)
    x0, y0, x1, y1 = (*hands, *resting, (0, 0, moment.size[0] / 6, moment.size[0] / 6))[0]
    length = max(x1 - x0, y1 - y0)
    if resting and random.random() < 0.45:
        box = np.array(resting[0])
    else:
        is_near = hands and random.random() < 0.8
        centre = (
            random.normal(((x0 + x1) / 2, (y0 + y1) / 2), 1.3 * length)
            if is_near
            else random.uniform((0, 0), moment.size)
        )
        half = length * random.uniform(0.25, 0.6)
        box = np.concatenate([centre - half, centre + half])
    centre = (box[:2] + box[2:]) / 2
    is_clear = all(
        np.abs(centre - np.add(hand[:2], hand[2:]) / 2).max() > 0.85 * length for hand in hands
    )
    is_seen = (centre > 0).all() and (centre < moment.size).all()
    return box if is_clear and is_seen else None


@cache
def _grid(side: int) -> Array:
    steps = np.arange(side, dtype=np.float32) - (side - 1) / 2
    return np.dstack(np.meshgrid(steps, steps))


def _jittered(picture: Array, side: int, random: Random) -> Array:
    middle = (len(picture) - 1) / 2
    # Dark fingers are missed, which shrinks a box; roll and blur make it larger.
    zoom = np.exp(random.normal(-0.01, 0.17))
    matrix: Array = cv2.getRotationMatrix2D((middle, middle), random.normal(0, ROLL_ERROR), zoom)
    matrix[:, 2] += random.normal(0, 0.11 * HAND_PIXELS, 2)
    matrix[0] += random.normal(0, 0.07) * (matrix[0] - (0, 0, middle))
    # A gentle warp: no real glove is as regular as a rendered one.
    knots = random.normal(0, random.uniform(0, 0.016 * side), (6, 6, 2)).astype(np.float32)
    warp = cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)
    places = cv2.transform(_grid(side) + warp + np.float32(middle), matrix)
    return cv2.remap(
        picture, places, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def varied_crop(
    picture: Array, side: int, label: str, random: Random, murk: float = 1
) -> tuple[Array, bool]:
    """From a picture with MARGIN to spare: a crop, and whether it is mirrored.

    `murk` scales the worst blur.
    """
    crop = murky(_jittered(picture, side, random), random, murk * HAND_PIXELS)
    is_mirrored = label in MAY_MIRROR and random.random() < 0.5
    return cv2.flip(crop, 1) if is_mirrored else crop, is_mirrored


def crop_examples(moment: Moment, side: int, random: Random) -> list[Example]:
    """Of one view."""
    is_right = random.random() < 0.3
    if not all(is_in_view(box, moment.size) for box in moment.held_up(is_right)):
        is_right = False
    hands = moment.held_up(is_right)
    chosen: list[tuple[Box | Array, bool, str, Array]] = []
    if hands:
        hand = hands[random.integers(len(hands))]
        chosen.append((hand, is_right, moment.label, moment.hand_shape()))
    if not hands or random.random() < 0.12:
        decoy = _decoy(moment, moment.held_up(False), random)
        chosen += [] if decoy is None else [(decoy, False, NONE, SHAPE_UNKNOWN)]
    examples = []
    for box, is_right, label, shape in chosen:
        window = window_around(box, MARGIN * window_margin(side))
        picture = moment.part(window, round(MARGIN * side), is_right, random)
        for _ in range(USES):
            crop, is_mirrored = varied_crop(picture, side, label, random)
            examples.append(Example(crop, label, shape * MIRRORED_SHAPE if is_mirrored else shape))
    return examples
