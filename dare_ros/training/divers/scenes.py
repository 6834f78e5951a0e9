"""An endless supply of the detector's training scenes: real and rendered, rolled and joined."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dare_ros.divers.detector import DIVER, HEADING, PRONE, UP
from dare_ros.simulation.signs import Random
from dare_ros.training.divers.cutouts import DiverCutout
from dare_ros.training.divers.real_frames import has_parts
from dare_ros.training.divers.rendered_frames import RENDERED_WIDTH, gloved_frame, rendered_frame
from dare_ros.training.gloving import RealDiver
from dare_ros.training.hand.moments import PHOTO_SIZE
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.images.scaling import resample
from onboard_common.progress import track
from onboard_common.training.detection.degradation import dye
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.detection.scenes import (
    NO_TOKEN,
    Scene,
    from_centres,
    moved_objects,
    moved_tokens,
    one_or_two,
)

RENDERED_SHARE = 0.56
PALE_SHARE = 0.06
PASTED_SHARE = 0.25  # of the views of photos
PASSED_SHARE = 0.15  # of the other real views
GLOVED_SHARE = 0.3  # of the renders
POOL, USES = 1500, 3.5  # a render costs more to make than to learn from
# A frame is drawn this often: a photo of divers, each at another place; a frame of a recording;
# a photo of no diver.
PHOTO_WEIGHT, RECORDED_WEIGHT, EMPTY_WEIGHT = 3.0, 0.9, 0.7
# The shares of views that are about level, rolled by up to 45 degrees, and rolled anyhow.
REAL_ROLLS, RENDERED_ROLLS = (0.72, 0.14, 0.14), (0.55, 0.2, 0.25)


def _shrunk(picture: Array) -> Array:
    height, width = picture.shape[:2]
    scale = math.sqrt(0.9 * RENDERED_WIDTH**2 / (width * height))
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _lights_for_darks(picture: Array) -> Array:
    """In the same colours. Real divers are darker than the water, and bare swimmers are not."""
    return cv2.transform(
        picture, np.column_stack([np.eye(3) - 2 / 3, [2 * np.mean(cv2.mean(picture)[:3])] * 3])
    )


def _roll(random: Random, shares: Sequence[float]) -> float:
    degrees = (random.normal(0, 5), random.uniform(-45, 45), random.uniform(-180, 180))
    return float(degrees[random.choice(3, p=shares)])


def _turned(attributes: Array, matrix: Array, roll: float) -> Array:
    turned = attributes.copy()
    up = attributes[:, UP] @ matrix[:, :2].T
    turned[:, UP] = up / np.linalg.norm(up, axis=1, keepdims=True)
    turned[:, HEADING.start + 1] *= np.sign(np.linalg.det(matrix[:, :2]))
    if abs(roll) > 45:  # a swimmer on end looks like a diver who stands
        turned[:, HEADING] = np.nan
        turned[turned[:, PRONE] == 1, PRONE] = np.nan
    return turned


class DiverScenes:
    def __init__(self, frames: Sequence[LabelledFrame]) -> None:
        self._frames = frames
        self._pictures = [
            _shrunk(read_image(frame.path).bgr()) for frame in track(frames, "reading frames")
        ]
        is_empty = np.array([not len(true_boxes(frame.objects, DIVER)) for frame in frames])
        weights = [RECORDED_WEIGHT if has_parts(frame.path) else PHOTO_WEIGHT for frame in frames]
        self._cumulative = np.where(is_empty, EMPTY_WEIGHT, weights).cumsum()
        self._backgrounds = [
            resample(self._pictures[index], PHOTO_SIZE) for index in np.flatnonzero(is_empty)
        ]
        self._cutouts = [
            cutout
            for picture, frame in zip(self._pictures, frames, strict=True)
            for cutout in DiverCutout.all_in(picture, frame.objects)
        ]
        self._divers = RealDiver.all_in(frames)
        self._renders: list[tuple[Array, Detections]] = []

    def make(self, random: Random, width: int, height: int) -> Scene:
        def view(random: Random, own_width: int, _: int, columns: int) -> Scene:
            return self._view(random, own_width, height, columns, width * height)

        return one_or_two(view, random, width, height)

    def _render(self, random: Random) -> tuple[Array, Detections]:
        if self._renders and random.random() > 1 / USES:
            return self._renders[random.integers(len(self._renders))]
        if self._divers and random.random() < GLOVED_SHARE:
            made = gloved_frame(random, self._divers[random.integers(len(self._divers))])
        else:
            made = rendered_frame(random, self._backgrounds)
        self._renders = [*self._renders[-POOL:], made]
        return made

    def _view(self, random: Random, width: int, height: int, columns: int, pixels: int) -> Scene:
        index = int(np.searchsorted(self._cumulative, random.random() * self._cumulative[-1]))
        is_real = random.random() > RENDERED_SHARE
        picture, objects = (
            (self._pictures[index], self._frames[index].objects)
            if is_real
            else self._render(random)
        )
        size, own = np.array([width, height]), np.array(picture.shape[1::-1])
        zoom = random.uniform(-0.2 if is_real else -0.5, 0.25)
        if is_real and random.random() < 0.65:
            zoom = random.uniform(-0.9, 0.7)
        scale = math.sqrt(pixels / own.prod()) * np.exp(zoom + random.normal(0, 0.05, 2))
        shift = (size - scale * own) * random.uniform(-0.1, 1.1, 2)
        if random.random() < 0.5:
            shift[0] += scale[0] * own[0]
            scale[0] *= -1
        roll = _roll(random, REAL_ROLLS if is_real else RENDERED_ROLLS)
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), roll, 1)
        matrix = turn @ np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
        border = random.random()
        warped = cv2.warpAffine(
            picture,
            from_centres(matrix),
            (width, height),
            borderMode=cv2.BORDER_REPLICATE if border < 0.3 else cv2.BORDER_CONSTANT,
            borderValue=(0, 0, 0) if border > 0.88 else picture[len(picture) // 2, 0].tolist(),
        )
        if is_real and self._backgrounds and random.random() < 0.15:  # other ground behind
            ground = self._backgrounds[random.integers(len(self._backgrounds))]
            share = random.uniform(0.1, 0.35)
            warped = cv2.addWeighted(
                warped, 1 - share, cv2.resize(ground, (width, height)), share, 0
            )
        if is_real and random.random() < 0.4:
            warped = dye(warped, random)
        if is_real and random.random() < PALE_SHARE:
            warped = _lights_for_darks(warped)
        to_scene = matrix * (*own, 1)
        objects = objects.with_data(attributes=_turned(objects.data["attributes"], matrix, roll))
        tokens = moved_tokens(index, to_scene, width, height, columns)
        scene = Scene(
            warped,
            moved_objects(objects, to_scene, width, height),
            tokens if is_real else np.full_like(tokens, NO_TOKEN),
        )
        is_photo = is_real and not has_parts(self._frames[index].path)
        if is_photo and self._cutouts and random.random() < PASTED_SHARE:
            for row in random.integers(len(self._cutouts), size=random.integers(1, 3)):
                self._cutouts[row].paste_into(scene, random)
        elif is_real and self._cutouts and random.random() < PASSED_SHARE:
            for diver in true_boxes(scene.objects, DIVER)[:1]:
                self._cutouts[random.integers(len(self._cutouts))].paste_before(
                    scene, diver, random
                )
        return scene
