"""A labelled moment that the hand model learns from, rendered or filmed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from dare_ros.signs.crops import crop_window, union
from dare_ros.signs.tree import NONE
from dare_ros.simulation.gloves import OTHER_GLOVES
from dare_ros.simulation.scenes import HEIGHT, WIDTH, UnderwaterScene, random_scene
from dare_ros.simulation.signs import FORMS, Random
from dare_ros.training.data.samples import Sample
from dare_ros.training.gloving import RealDiver
from onboard_common.arrays import Array, Box
from onboard_common.images.frames import Picture

TOUCHING = 0.15  # of a hand's length
PHOTO_SIZE = (480, 360)
# Of the moments that show no sign: real pictures, and hands in no CADDIAN glove.
REAL_SHARE, OTHER_GLOVES_SHARE = 0.11, 0.58
GLOVED_SHARE = 0.15  # of the signs, shown before a real diver
# A hand's shape: 14 numbers for its joints, then three directions (x, y, z) in the camera's frame.
MIRRORED_SHAPE = np.array([1] * 14 + [-1, 1, 1] * 3, np.float32)
SHAPE_UNKNOWN = MIRRORED_SHAPE * np.nan


class Moment(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def size(self) -> tuple[int, int]: ...

    def held_up(self, is_right: bool) -> list[Box]:
        """The hands that sign, or that are raised as if to."""

    def resting(self, is_right: bool) -> list[Box]: ...

    def hand_shape(self) -> Array:
        """Of the one hand held up, in numbers that vary by about 1. Otherwise SHAPE_UNKNOWN."""

    def part(self, window: Box, side: int, is_right: bool, random: Random) -> Array: ...


# A moment of one of these labels, which are listed as often as they should come.
Source = Callable[[Sequence[str], Random], Moment]


def is_in_view(box: Box, size: tuple[int, int]) -> bool:
    slack = 0.12 * max(box[2] - box[0], box[3] - box[1])
    return min(box[0], box[1], size[0] - box[2], size[1] - box[3]) > -slack


def regions(hands: Sequence[Box] | Array) -> list[Box]:
    """Two hands that touch are looked at together."""
    boxes = np.reshape(hands, (-1, 4))
    if len(boxes) == 2:
        gap = (boxes[:, :2].max(0) - boxes[:, 2:].min(0)).max()
        if gap < TOUCHING * (boxes[:, 2:] - boxes[:, :2]).max():
            return [union(boxes)]
    return [union(box[None]) for box in boxes]


@dataclass(frozen=True)
class RenderedMoment:
    scene: UnderwaterScene
    photos: Sequence[Array] = ()
    size: tuple[int, int] = (WIDTH, HEIGHT)

    @property
    def label(self) -> str:
        return self.scene.label

    def held_up(self, is_right: bool) -> list[Box]:
        return regions(self.scene.boxes(self.scene.held_up, is_right))

    def resting(self, is_right: bool) -> list[Box]:
        drawn = [hand for hand in self.scene.resting if len(hand.capsules)]
        return regions(self.scene.boxes(drawn, is_right))

    def hand_shape(self) -> Array:
        if len(self.scene.held_up) != 1:
            return SHAPE_UNKNOWN
        diver = self.scene.divers[0]
        grip, directions = diver.arms[0].grip, diver.axes @ diver.arms[0].facing
        joints = [
            grip.bends.sum(1) / 80 - 1.5,
            grip.bends[:, 0] / 50 - 0.7,
            np.diff(grip.spreads) / 12,
            (grip.thumb[2] - (-0.04, 0.03, -0.03)) / 0.035,
        ]
        return np.concatenate([*joints, 1.5 * directions.T.ravel()], dtype=np.float32)

    def whole(self, width: int, random: Random) -> Array:
        return self._roughened(
            self.scene.photograph(random, width=width, oversampling=1.25), random
        )

    def _roughened(self, picture: Array, random: Random) -> Array:
        """A photo's fine detail, laid over the render, stands in for wrinkles, seams and wear."""
        if not len(self.photos) or random.random() < 0.35:
            return picture
        photo, (height, width) = self.photos[random.integers(len(self.photos))], picture.shape[:2]
        top, left = random.integers(np.subtract(photo.shape[:2], (height, width)))
        patch = photo[top : top + height, left : left + width, 1].astype(np.float32)
        detail = patch - cv2.blur(patch, (9, 9))
        gain = 1 + np.clip(detail * (random.uniform(0.02, 0.13) / (detail.std() + 3)), -0.4, 0.6)
        return cv2.multiply(picture, cv2.merge([gain] * 3), dtype=cv2.CV_8U)

    def part(self, window: Box, side: int, is_right: bool, random: Random) -> Array:
        """Only the window is rendered, and no finer than the camera would see it."""
        x0, y0, x1, _ = window
        width = min(max(round(x1 - x0), 8), side)
        fineness = 1.3 if width == side else min(1.3 * side / width, 2)
        picture = self._roughened(
            self.scene.photograph(random, is_right, window, width, fineness), random
        )
        frame = (np.array([0, 0, WIDTH, HEIGHT]) - (x0, y0, x0, y0)) * width / (x1 - x0)
        left, top = np.clip(frame[:2], 0, width - 1).astype(int).tolist()
        right, bottom = np.clip(frame[2:], (left + 1, top + 1), width).astype(int).tolist()
        return crop_window(
            picture[top:bottom, left:right], (-left, -top, width - left, width - top), side
        )


@dataclass(frozen=True)
class FilmedMoment:
    label: str
    left: Array
    right: Picture | None = None
    hands: tuple[Sequence[Box], Sequence[Box]] = ((), ())

    @property
    def size(self) -> tuple[int, int]:
        return self.left.shape[1], self.left.shape[0]

    def held_up(self, is_right: bool) -> list[Box]:
        return regions(self.hands[is_right and self.right is not None])

    def resting(self, is_right: bool) -> list[Box]:
        return []

    def hand_shape(self) -> Array:
        return SHAPE_UNKNOWN

    def part(self, window: Box, side: int, is_right: bool, random: Random) -> Array:
        return crop_window(
            self.right.read().bgr() if is_right and self.right else self.left, window, side
        )


def rendered(
    photos: Sequence[Array], real: Sequence[FilmedMoment] = (), divers: Sequence[RealDiver] = ()
) -> Source:
    """`photos` are backgrounds of PHOTO_SIZE with no sign. `real` are moments of `none`."""

    def draw(labels: Sequence[str], random: Random) -> Moment:
        label, kind = labels[random.integers(len(labels))], random.random()
        if label != NONE and divers and kind < GLOVED_SHARE:
            scene = divers[random.integers(len(divers))].signing(label, random)
            if all(is_in_view(box, (WIDTH, HEIGHT)) for box in regions(scene.boxes(scene.held_up))):
                return RenderedMoment(scene, photos)
        if label == NONE and real and kind < REAL_SHARE:
            return real[random.integers(len(real))]
        if label == NONE and kind > 1 - OTHER_GLOVES_SHARE:
            gloves = OTHER_GLOVES[random.integers(len(OTHER_GLOVES))]
            shown = str(random.choice([*FORMS])) if random.random() < 0.2 else NONE
            while not (scene := random_scene(shown, random, photos, gloves)).held_up:
                pass
            return RenderedMoment(replace(scene, label=NONE), photos)
        return RenderedMoment(random_scene(label, random, photos), photos)

    return draw


def filmed(samples: list[Sample]) -> Source:
    """Labels that the samples lack are never drawn."""
    by_label = defaultdict(list)
    for sample in samples:
        by_label[sample.label].append(sample)

    def draw(labels: Sequence[str], random: Random) -> Moment:
        known = [label for label in labels if label in by_label]
        own = by_label[known[random.integers(len(known))]]
        sample = own[random.integers(len(own))]
        right = sample.right if sample.hands[1] else None
        return FilmedMoment(sample.label, sample.left.read().bgr(), right, sample.hands)

    return draw
