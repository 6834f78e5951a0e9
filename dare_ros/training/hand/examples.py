"""Moments turned into what each of the hand model's networks trains on."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from dare_ros.signs.crops import letterbox, normalise_contrast, window_around
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES
from dare_ros.simulation.signs import Random
from dare_ros.training.hand.moments import Moment
from onboard_common.arrays import Array, Box

MARGIN = 1.25  # room around a crop, for the locator's errors
USES = 2  # of each picture, since making one costs about as much as learning from it
# CADDIAN is signed with either hand. Other signs may mean something else in a mirror.
MAY_MIRROR = frozenset(PAPER_TREE.labels)


def _recoloured(picture: Array, random: Random) -> Array:
    saturation = random.uniform(0.45, 1.35)
    gains = np.exp(random.normal(0, 0.12, (3, 1)) + random.uniform(-0.3, 0.25))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.04, (3, 3))
    picture = cv2.transform(picture, gains * mixing)
    if random.random() < 0.2:  # as cameras sharpen
        amount = random.uniform(0.3, 1.5)
        picture = cv2.addWeighted(picture, 1 + amount, cv2.blur(picture, (3, 3)), -amount, 0)
    curve = 255 * (np.arange(256) / 255) ** np.exp(random.normal(0, 0.18))
    return normalise_contrast(cv2.LUT(picture, curve.astype(np.uint8)))


def frame_examples(
    moment: Moment, size: tuple[int, int], random: Random
) -> list[tuple[Array, Array, str]]:
    """The locator's input, the boxes in it and the scene's label."""
    downscale = max(moment.size[0] / size[0], moment.size[1] / size[1])
    picture, _ = letterbox(moment.whole(max(round(moment.size[0] / downscale), 2), random), size)
    corners = np.reshape(moment.held_up(False), (-1, 2, 2)) / downscale
    examples = []
    for use in range(USES + 1):
        zoom = (
            np.exp(random.uniform(-0.1, 0.3, 1) + random.normal(0, 0.04, 2)) if use else np.ones(2)
        )
        zoom *= (random.choice([-1, 1]), 1)
        shift = (1 - zoom) * size / 2 + random.uniform(-14, 14, 2) * bool(use)
        moved = np.sort(corners * zoom + shift, 1)
        if ((moved.mean(1) < 0) | (moved.mean(1) > size)).any():
            zoom, shift, moved = np.ones(2), np.zeros(2), corners
        matrix = np.column_stack([np.diag(zoom), shift + (zoom - 1) / 2])
        changed = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        boxes = np.clip(moved, 0, size).reshape(-1, 4)
        boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(1) > 2]
        label = moment.label if moment.label in POSES else NONE
        examples.append((_recoloured(changed, random), boxes, label))
    return examples


def _is_in_view(box: Box, size: tuple[int, int]) -> bool:
    slack = 0.12 * max(box[2] - box[0], box[3] - box[1])
    return min(box[0], box[1], size[0] - box[2], size[1] - box[3]) > -slack


def _decoy(moment: Moment, hands: Sequence[Box], random: Random) -> Box | None:
    """Where the locator may wrongly point: a resting hand, or the mask, gear and bubbles nearby."""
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
    return window_around(box, MARGIN) if is_clear and is_seen else None


@cache
def _grid(side: int) -> Array:
    steps = np.arange(side, dtype=np.float32) - (side - 1) / 2
    return np.dstack(np.meshgrid(steps, steps))


def _jittered(picture: Array, side: int, may_mirror: bool, random: Random) -> Array:
    middle = (len(picture) - 1) / 2
    # The locator misses dark fingers, so its boxes are more often too small than too large.
    zoom = np.exp(random.normal(-0.06, 0.17))
    matrix: Array = cv2.getRotationMatrix2D((middle, middle), random.normal(0, 4), zoom)
    matrix[:, 2] += random.normal(0, 0.055 * side, 2)
    matrix[0] += random.normal(0, 0.07) * (matrix[0] - (0, 0, middle))
    # A gentle warp: no real glove is as regular as a rendered one.
    knots = random.normal(0, random.uniform(0, 0.016 * side), (6, 6, 2)).astype(np.float32)
    warp = cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)
    places = cv2.transform(_grid(side) + warp + np.float32(middle), matrix)
    crop = cv2.remap(
        picture, places, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return _recoloured(cv2.flip(crop, 1) if may_mirror and random.random() < 0.5 else crop, random)


def crop_examples(moment: Moment, side: int, random: Random) -> list[tuple[Array, str]]:
    """One view's crops, each with its label."""
    is_right = random.random() < 0.3
    if not all(_is_in_view(box, moment.size) for box in moment.held_up(is_right)):
        is_right = False
    windows = [
        (window_around(box, MARGIN), is_right, moment.label) for box in moment.held_up(is_right)
    ]
    windows = [windows[random.integers(len(windows))]] if windows else []
    wants_decoy = not windows or random.random() < 0.2
    if wants_decoy and (decoy := _decoy(moment, moment.held_up(False), random)):
        windows.append((decoy, False, NONE))
    examples = []
    for window, is_right, label in windows:
        picture = moment.part(window, round(MARGIN * side), is_right, random)
        examples += [
            (_jittered(picture, side, label in MAY_MIRROR, random), label) for _ in range(USES)
        ]
    return examples
