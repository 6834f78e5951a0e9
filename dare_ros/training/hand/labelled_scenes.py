"""Labelled scenes from which the sign reader's crops are cut, and samplers that draw them.

Rendered and recorded scenes share one interface, `LabelledScene`, so that one training loop serves
both. Boxes and windows are in pixels of the scene's frame.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from dare_ros.signs.crops import crop_window, union
from dare_ros.signs.tree import NONE
from dare_ros.simulation.gloves import OTHER_GLOVES
from dare_ros.simulation.scenes import HEIGHT, WHOLE_FRAME, WIDTH, UnderwaterScene, random_scene
from dare_ros.simulation.signs import FORMS, Random
from dare_ros.training.data.samples import Sample
from dare_ros.training.real_diver import RealDiver
from onboard_common.arrays import Array, Box
from onboard_common.images.frames import Picture

PHOTO_SIZE = (480, 360)  # width and height in pixels, to which background photos are scaled

# A hand pose is 14 numbers for its joints, and then its three axes (x, y, z) in the camera's frame.
# Multiplying a pose by POSE_MIRROR gives the pose in the mirrored picture.
POSE_MIRROR = np.array([1] * 14 + [-1, 1, 1] * 3, np.float32)
UNKNOWN_POSE = POSE_MIRROR * np.nan

_MIN_RENDERED_SIDE = 8  # pixels


@dataclass(frozen=True)
class SamplingSettings:
    """What the training scenes are made of. Raising a share makes that kind more common."""

    # The share of the signs that are rendered in front of a real diver.
    composite_share: float = 0.15
    # The share of the scenes of `none` that are real pictures.
    real_share: float = 0.11
    # The share of the scenes of `none` that show a raised hand in no CADDIAN glove.
    other_gloves_share: float = 0.58
    # The share of those hands that form a CADDIAN sign, which means nothing without its glove.
    ungloved_sign_share: float = 0.2
    # The share of the renders that get no texture from a photo.
    untextured_share: float = 0.35
    # The strength of that texture, as a share of the brightness. Raising it looks more worn.
    texture_strength: tuple[float, float] = (0.02, 0.13)
    # Hand lengths between two hands that get one box. Raising it joins hands further apart.
    touching_gap: float = 0.15
    # Hand lengths by which a hand may leave the frame. Raising it trains on more cut-off hands.
    max_overhang: float = 0.12


SETTINGS = SamplingSettings()


class LabelledScene(Protocol):
    """One instant before a stereo camera, with its label and its hands' boxes."""

    @property
    def label(self) -> str: ...

    @property
    def size(self) -> tuple[int, int]:
        """The frame's width and height in pixels."""

    def raised_boxes(self, is_right: bool) -> list[Box]:
        """Return the boxes of the raised hands in one view. Hands that touch share a box."""

    def resting_boxes(self) -> list[Box]:
        """Return the boxes of the lowered hands in the left view, if they are known."""

    def hand_pose(self) -> Array:
        """Return the raised hand's pose (23,), or UNKNOWN_POSE unless exactly one is known."""

    def crop(self, window: Box, side: int, is_right: bool, random: Random) -> Array:
        """Return a square window of one view, as BGR bytes of shape (side, side, 3)."""


# Draws a scene with one of the given labels. A label that is listed twice comes twice as often.
SceneSampler = Callable[[Sequence[str], Random], LabelledScene]


def is_in_frame(box: Box, size: tuple[int, int]) -> bool:
    """Return whether nearly all of a hand's box lies within a frame of that width and height."""
    x0, y0, x1, y1 = box
    width, height = size
    allowed = SETTINGS.max_overhang * max(x1 - x0, y1 - y0)
    return min(x0, y0, width - x1, height - y1) > -allowed


def regions(hands: Sequence[Box] | Array) -> list[Box]:
    """Return the hands' boxes, or one box around both if there are two that touch."""
    boxes = np.reshape(hands, (-1, 4))
    if len(boxes) == 2:
        gap = (boxes[:, :2].max(0) - boxes[:, 2:].min(0)).max()
        hand_length = (boxes[:, 2:] - boxes[:, :2]).max()
        if gap < SETTINGS.touching_gap * hand_length:
            return [union(boxes)]
    return [union(box[None]) for box in boxes]


@dataclass(frozen=True)
class RenderedScene:
    """A `LabelledScene` from the simulator. Only the pixels that are asked for are rendered."""

    scene: UnderwaterScene
    photos: Sequence[Array] = ()  # BGR pictures of PHOTO_SIZE, which lend it their fine texture
    size: tuple[int, int] = (WIDTH, HEIGHT)

    @property
    def label(self) -> str:
        return self.scene.label

    def raised_boxes(self, is_right: bool) -> list[Box]:
        return regions(self.scene.boxes(self.scene.held_up, is_right))

    def resting_boxes(self) -> list[Box]:
        rendered_hands = [hand for hand in self.scene.resting if len(hand.capsules)]
        return regions(self.scene.boxes(rendered_hands))

    def hand_pose(self) -> Array:
        if len(self.scene.held_up) != 1:
            return UNKNOWN_POSE
        diver = self.scene.divers[0]
        grip, axes = diver.arms[0].grip, diver.axes @ diver.arms[0].rotation
        # Each number is shifted and scaled so that it varies by about 1 around 0.
        finger_curls = grip.bends.sum(1) / 80 - 1.5
        knuckle_bends = grip.bends[:, 0] / 50 - 0.7
        finger_gaps = np.diff(grip.spreads) / 12
        thumb_tip = (grip.thumb[2] - (-0.04, 0.03, -0.03)) / 0.035
        parts = [finger_curls, knuckle_bends, finger_gaps, thumb_tip, 1.5 * axes.T.ravel()]
        return np.concatenate(parts, dtype=np.float32)

    def whole(self, width: int, random: Random) -> Array:
        """Return the whole left view as BGR bytes, `width` pixels wide."""
        picture = self.scene.photograph(random, width=width, oversampling=1.25)
        return self._add_texture(picture, random)

    def crop(self, window: Box, side: int, is_right: bool, random: Random) -> Array:
        # A small window is rendered no finer than the camera would see it, and then enlarged.
        x0, y0, x1, _ = window
        width = min(max(round(x1 - x0), _MIN_RENDERED_SIDE), side)
        oversampling = 1.3 if width == side else min(1.3 * side / width, 2)
        picture = self.scene.photograph(random, is_right, window, width, oversampling)
        picture = self._add_texture(picture, random)
        # What lies outside the frame is replaced by the frame's edge, as in a real crop.
        frame = (np.array(WHOLE_FRAME) - (x0, y0, x0, y0)) * width / (x1 - x0)
        left, top = np.clip(frame[:2], 0, width - 1).astype(int).tolist()
        right, bottom = np.clip(frame[2:], (left + 1, top + 1), width).astype(int).tolist()
        inside = picture[top:bottom, left:right]
        return crop_window(inside, (-left, -top, width - left, width - top), side)

    def _add_texture(self, picture: Array, random: Random) -> Array:
        """Multiply a render by a photo's fine detail, which stands in for wrinkles and wear."""
        if not len(self.photos) or random.random() < SETTINGS.untextured_share:
            return picture
        photo = self.photos[random.integers(len(self.photos))]
        height, width = picture.shape[:2]
        top, left = random.integers(np.subtract(photo.shape[:2], (height, width)))
        green = photo[top : top + height, left : left + width, 1].astype(np.float32)
        detail = green - cv2.blur(green, (9, 9))
        scale = random.uniform(*SETTINGS.texture_strength) / (detail.std() + 3)
        gain = 1 + np.clip(detail * scale, -0.4, 0.6)
        return cv2.multiply(picture, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


@dataclass(frozen=True)
class RecordedScene:
    """A `LabelledScene` from a real camera."""

    label: str
    left: Array  # BGR
    right: Picture | None = None  # it is read only if it is needed
    hands: tuple[Sequence[Box], Sequence[Box]] = ((), ())  # raised, in the left and the right view

    @property
    def size(self) -> tuple[int, int]:
        return self.left.shape[1], self.left.shape[0]

    def raised_boxes(self, is_right: bool) -> list[Box]:
        return regions(self.hands[1 if is_right and self.right else 0])

    def resting_boxes(self) -> list[Box]:
        return []

    def hand_pose(self) -> Array:
        return UNKNOWN_POSE

    def crop(self, window: Box, side: int, is_right: bool, random: Random) -> Array:
        picture = self.right.read().bgr() if is_right and self.right else self.left
        return crop_window(picture, window, side)


def rendered_sampler(
    photos: Sequence[Array] = (),
    real_negatives: Sequence[RecordedScene] = (),
    divers: Sequence[RealDiver] = (),
) -> SceneSampler:
    """Return a sampler of rendered scenes, mixed with whatever real material is given.

    Args:
        photos: BGR backgrounds of PHOTO_SIZE that show no sign.
        real_negatives: Real scenes whose label is `none`.
        divers: Photos of real divers, in front of whom some signs are rendered.
    """

    def sample(labels: Sequence[str], random: Random) -> LabelledScene:
        label = labels[random.integers(len(labels))]
        choice = random.random()
        if label != NONE and divers and choice < SETTINGS.composite_share:
            composite = RenderedScene(
                divers[random.integers(len(divers))].signing(label, random), photos
            )
            if all(is_in_frame(box, composite.size) for box in composite.raised_boxes(False)):
                return composite
        if label == NONE and real_negatives and choice < SETTINGS.real_share:
            return real_negatives[random.integers(len(real_negatives))]
        if label == NONE and choice > 1 - SETTINGS.other_gloves_share:
            return RenderedScene(_raised_hand_in_other_gloves(random, photos), photos)
        return RenderedScene(random_scene(label, random, photos), photos)

    return sample


def _raised_hand_in_other_gloves(random: Random, photos: Sequence[Array]) -> UnderwaterScene:
    """Return a scene of `none` in which a bare hand or a plain glove is raised."""
    gloves = OTHER_GLOVES[random.integers(len(OTHER_GLOVES))]
    forms_a_sign = random.random() < SETTINGS.ungloved_sign_share
    shown = str(random.choice([*FORMS])) if forms_a_sign else NONE
    while True:
        scene = random_scene(shown, random, photos, gloves)
        if scene.held_up:
            return replace(scene, label=NONE)


def recorded_sampler(samples: list[Sample]) -> SceneSampler:
    """Return a sampler of a data set's samples. It never draws a label that they lack."""
    by_label = defaultdict(list)
    for each in samples:
        by_label[each.label].append(each)

    def sample(labels: Sequence[str], random: Random) -> LabelledScene:
        available = [label for label in labels if label in by_label]
        candidates = by_label[available[random.integers(len(available))]]
        chosen = candidates[random.integers(len(candidates))]
        right = chosen.right if chosen.hands[1] else None
        return RecordedScene(chosen.label, chosen.left.read().bgr(), right, chosen.hands)

    return sample
