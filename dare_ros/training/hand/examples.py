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

MARGIN = 1.7  # room around a crop, for the detector's errors
HAND_PIXELS = 48  # a hand's length in a crop of any side
ROLL_ERROR = 8  # degrees
# A box's errors of place, in hand lengths, and of log size: the usual ones, and where dark fingers
# before a dark suit are missed.
USUAL_ERRORS, GROSS_ERRORS, GROSS_SHARE = (0.09, 0.14), (0.2, 0.25), 0.25
DECOY_SHARE = 0.25
# CADDIAN is signed with either hand. Other signs may mean something else in a mirror.
MAY_MIRROR = frozenset(PAPER_TREE.labels)


class Cut(NamedTuple):
    """A picture with MARGIN to spare."""

    picture: Array
    label: str
    shape: Array = SHAPE_UNKNOWN  # as `Moment.hand_shape`


class Example(NamedTuple):
    crop: Array
    label: str
    shape: Array
    framing: Array  # as `reframed` takes it; NaN if the crop shows no raised hand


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


def _jittered(picture: Array, side: int, random: Random) -> tuple[Array, Array]:
    """A crop from a box that is a little off, and its framing."""
    middle = (len(picture) - 1) / 2
    misplaced, missized = GROSS_ERRORS if random.random() < GROSS_SHARE else USUAL_ERRORS
    log_zoom = random.normal(0, missized)
    angle = random.normal(0, ROLL_ERROR)
    matrix: Array = cv2.getRotationMatrix2D((middle, middle), angle, np.exp(log_zoom))
    matrix[:, 2] += random.normal(0, misplaced * HAND_PIXELS, 2)
    matrix[0] += random.normal(0, 0.07) * (matrix[0] - (0, 0, middle))
    # A gentle warp: no real glove is as regular as a rendered one.
    knots = random.normal(0, random.uniform(0, 0.016 * side), (6, 6, 2)).astype(np.float32)
    warp = cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)
    xs, ys = cv2.split(cv2.transform(_grid(side) + warp + np.float32(middle), matrix))
    # As two maps: OpenCV 5 misreads a map of pairs beside an empty one.
    crop = cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    centre = cv2.invertAffineTransform(matrix) @ (middle, middle, 1) - middle
    return crop, np.array([*centre / side, -log_zoom], np.float32)


def varied(cut: Cut, side: int, random: Random, murk: float = 1) -> Example:
    """`murk` scales the worst blur."""
    (crop, framing), shape = _jittered(cut.picture, side, random), cut.shape
    crop = murky(crop, random, murk * HAND_PIXELS)
    if cut.label == NONE and np.isnan(shape[0]):
        framing[:] = np.nan
    if cut.label in MAY_MIRROR and random.random() < 0.5:
        crop, shape, framing[0] = cv2.flip(crop, 1), shape * MIRRORED_SHAPE, -framing[0]
    return Example(crop, cut.label, shape, framing)


def cuts_of(moment: Moment, side: int, random: Random) -> list[Cut]:
    """Of one view."""

    def picture(box: Box | Array, is_right: bool) -> Array:
        window = window_around(box, MARGIN * window_margin(side))
        return moment.part(window, round(MARGIN * side), is_right, random)

    is_right = random.random() < 0.3
    if not all(is_in_view(box, moment.size) for box in moment.held_up(is_right)):
        is_right = False
    hands, cuts = moment.held_up(is_right), []
    if hands:
        hand = hands[random.integers(len(hands))]
        cuts.append(Cut(picture(hand, is_right), moment.label, moment.hand_shape()))
    if not hands or random.random() < DECOY_SHARE:
        decoy = _decoy(moment, moment.held_up(False), random)
        cuts += [] if decoy is None else [Cut(picture(decoy, False), NONE)]
    return cuts


def crop_examples(moment: Moment, side: int, random: Random) -> list[Example]:
    """Two of each cut, since rendering one costs more than varying it."""
    return [varied(cut, side, random) for cut in cuts_of(moment, side, random) * 2]
