"""A diver in water before a stereo camera, and the pictures that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from dare_ros.signs.tree import NONE, POSES
from dare_ros.simulation.diver import HEAD, HIPS, MIRROR, YELLOW, Figure, Posture, build_diver, hose
from dare_ros.simulation.gloves import GloveKind
from dare_ros.simulation.signs import (
    FORMS,
    TWO_HANDED,
    Arm,
    Random,
    any_arm,
    hands_in,
    meaningless_arm,
    resting_arm,
    signing_arms,
)
from dare_ros.simulation.water import Water, bubbles
from onboard_common.arrays import Array
from onboard_common.simulation.raycast import draw
from onboard_common.simulation.shapes import Body, Builder, Vector, join, turn

WIDTH, HEIGHT = 640, 480
CENTRE = np.array([WIDTH / 2, HEIGHT / 2])
WHOLE_FRAME = (0, 0, WIDTH, HEIGHT)
HAND_LENGTH = 0.18
HAND_PIXELS = (26, 300)
FACING_CAMERA = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True)
class UnderwaterScene:
    """In the left camera's frame."""

    label: str
    divers: list[Figure]  # the label is the first one's
    clutter: list[Body]
    water: Water
    focal: float
    baseline: float

    @cached_property
    def body(self) -> Body:
        """Everything, with the divers' parts first and in order."""
        return join([*(part for diver in self.divers for part in diver.parts), *self.clutter])

    @property
    def held_up(self) -> list[Body]:
        return [hand for diver in self.divers[:1] for hand in diver.hands[: diver.raised]]

    @property
    def resting(self) -> list[Body]:
        return [hand for diver in self.divers[:1] for hand in diver.hands[diver.raised :]]

    def boxes(self, hands: Sequence[Body], is_right: bool = False) -> Array:
        seen = [
            hand.moved(np.eye(3), (-self.baseline, 0, 0)) if is_right else hand for hand in hands
        ]
        return np.array([hand.box(self.focal, CENTRE) for hand in seen]).reshape(-1, 4)

    def photograph(
        self,
        random: Random,
        is_right: bool = False,
        window: Vector = WHOLE_FRAME,
        width: int = WIDTH,
        oversampling: float = 1.5,
    ) -> Array:
        """BGR bytes of a window (x0, y0, x1, y1) of one view, `width` pixels wide."""
        x0, y0, x1, y1 = window
        size = (width, round(width * (y1 - y0) / (x1 - x0)))
        fine = (round(size[0] * oversampling), round(size[1] * oversampling))
        zoom = fine[0] / (x1 - x0)

        def in_window(image: Array, shift: float) -> Array:
            step = image.shape[1] / WIDTH
            matrix = np.array([[1 / zoom, 0, x0 + shift], [0, 1 / zoom, y0]]) * step
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(image, matrix, fine, flags=flags, borderMode=cv2.BORDER_REFLECT)

        water, eye = self.water, self.baseline * is_right
        picture = in_window(water.backdrop, self.focal * eye / 8)
        floor = water.floor and replace(water.floor, origin=(eye * water.floor.texels, 0.0))
        body = self.body.moved(np.eye(3), (-eye, 0, 0)) if is_right else self.body
        centre = ((CENTRE[0] - x0) * zoom, (CENTRE[1] - y0) * zoom)
        draw(picture, body, water.light, floor, self.focal * zoom, centre)
        picture = cv2.convertScaleAbs(cv2.multiply(picture, in_window(water.vignette, 0)))
        blur = np.hypot(np.hypot(water.blur * zoom, 0.35 * oversampling), water.smear * zoom / 2)
        picture = cv2.resize(cv2.GaussianBlur(picture, (0, 0), blur[0], sigmaY=blur[1]), size)
        # A shrunken picture averages the sensor's noise and the JPEG's blocks away.
        detail = min(zoom / oversampling, 1)
        grain = random.integers(0, 256, picture.shape, np.uint8)
        gain = water.noise * detail / 74
        picture = cv2.addWeighted(picture, 1, grain, gain, -127.5 * gain)
        if detail < 0.7:
            return picture
        _, data = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, water.jpeg_quality))
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))

    def pair(self, random: Random) -> tuple[Array, Array]:
        return self.photograph(random), self.photograph(random, is_right=True)


def _arms(label: str, gloves: GloveKind, random: Random) -> tuple[list[Arm], int]:
    """The right and the left, and how many are raised."""
    if label in FORMS:
        return [*signing_arms(label, random), resting_arm(random)][:2], hands_in(label)
    raised = 0 if label != NONE else int(random.choice(3, p=(0.4, 0.52, 0.08)))
    lifted = meaningless_arm if gloves == "caddian" else any_arm
    return [(lifted if side < raised else resting_arm)(random) for side in range(2)], raised


def _posture(label: str, is_raised: bool, random: Random) -> tuple[Posture, Array]:
    """A diver who faces the camera is waiting or signing; the poses are turned away from it."""
    angles: tuple[float, float, float]
    away = random.choice([-1, 1]) * random.uniform(55, 180)
    if label == "turning_vertically":
        posture, angles = Posture(random.uniform(-8, 18), random.uniform(5, 60)), (0, away, 0)
    elif label == "turning_horizontally":
        posture, angles = Posture(random.uniform(70, 95), random.uniform(70, 110)), (0, away, 0)
    elif label == "free_swim":
        posture = Posture(0, random.uniform(0, 40), random.choice([-1, 1]) * random.uniform(3, 22))
        angles = (random.uniform(62, 110), away, 0)
    else:
        lean = random.uniform(-8, 25) if random.random() < 0.7 else random.uniform(25, 90)
        posture = Posture(lean, random.uniform(0, 100))
        angles = (0, 0 if is_raised else random.uniform(-55, 55), 0)
    return posture, turn(*random.normal(0, (6, 8, 6))) @ turn(*angles)


def _random_diver(label: str, gloves: GloveKind, random: Random) -> tuple[Figure, Array]:
    """In its own frame, and the rotation that its pose asks for."""
    (right, left), raised = _arms(label, gloves, random)
    posture, rotation = _posture(label, raised > 0, random)
    diver = build_diver(right, left, posture, int(random.integers(2**32)), gloves)
    is_prone = label in ("turning_horizontally", "free_swim")
    return replace(diver, raised=raised, is_prone=is_prone), rotation


def _bystander(random: Random, place: Array, gloves: GloveKind, may_sign: bool) -> Figure:
    label = random.choice([*FORMS] if may_sign and random.random() < 0.3 else [NONE, NONE, *POSES])
    diver, rotation = _random_diver(str(label), gloves, random)
    return diver.moved(FACING_CAMERA @ rotation, place)


def _rope(random: Random, depth: float) -> Body:
    parts, controls = Builder(), random.normal((0, 0, depth + 0.8), (0.5, 0.3, 0.1), (4, 3))
    controls[:, 1] += (-1.5, -0.5, 0.3, 1.2)
    colour = YELLOW * random.uniform(0.1, 1.2)
    hose(parts, controls, random.uniform(0.004, 0.012), colour, 0.1)
    return parts.body()


def crowd_scene(
    random: Random, photos: Sequence[Array] = (), gloves: GloveKind = "caddian"
) -> UnderwaterScene:
    """Up to three divers who pass each other, in any posture. The nearest may fill the frame."""
    focal, distance = random.uniform(400, 750), np.exp(random.uniform(0.25, 1.4))
    spot = random.uniform(-0.7, 0.7, 2) * CENTRE / focal
    divers, clutter, depth = [], [], distance
    for _ in range(random.choice([1, 2, 3], p=(0.15, 0.7, 0.15))):
        tilt = random.uniform(62, 100) if random.random() < 0.6 else random.uniform(-5, 62)
        posture = Posture(0, random.uniform(0, 60), random.uniform(-20, 20))
        arms = resting_arm(random), resting_arm(random)
        diver = build_diver(*arms, posture, int(random.integers(2**32)), gloves)
        matrix = FACING_CAMERA @ turn(*random.normal(0, (6, 0, 6)))
        matrix = matrix @ turn(tilt, random.uniform(-180, 180))
        place = np.array([*spot, 1]) * depth + random.normal(0, (0.55, 0.2, 0))
        diver = replace(diver, is_prone=tilt > 45).moved(matrix, place - matrix @ HIPS)
        divers.append(diver)
        clutter.append(bubbles(random, diver.head.capsules[0, :3], random.uniform(0.2, 4)))
        depth += random.uniform(0.5, 2.2)
    water = Water.random(random, depth - 1, focal * HAND_LENGTH / distance, photos)
    return UnderwaterScene(NONE, divers, clutter, water, focal, 0.0)


def random_scene(
    label: str, random: Random, photos: Sequence[Array] = (), gloves: GloveKind = "caddian"
) -> UnderwaterScene:
    """`photos` are backgrounds that show no sign."""
    focal, baseline = random.uniform(450, 900), random.uniform(0.05, 0.17)
    diver, rotation = _random_diver(label, gloves, random)
    smallest, largest = HAND_PIXELS
    if label in POSES:
        smallest, largest = 14, 110
    elif label == "mosaic":
        largest = 190
    pixels = smallest * (largest / smallest) ** random.beta(1.5, 2.2)
    distance = focal * HAND_LENGTH / pixels
    if label in POSES:
        anchor, margin = diver.trunk.capsules[:, :3].mean(0), np.array([100, 100])
    elif diver.raised:
        right, left = diver.arms
        anchor = (right.palm + MIRROR @ left.palm) / 2 if label in TWO_HANDED else right.palm
        half = (1.7 if label == "mosaic" else 0.6, 0.9 if label == "carry" else 0.65)
        margin = np.minimum(pixels * np.array(half), CENTRE)
    else:
        anchor, margin = np.array([0, -0.1, 0.3]), np.array([20, 60])
    spot = (2 * random.beta(1.5, 1.5, 2) - 1) * (CENTRE - margin) / focal
    # The diver turns toward the camera, wherever in the picture that leaves the hand.
    toward = turn(*np.degrees(np.arctan(spot[::-1])) * (-0.7, 0.7))
    matrix = toward @ FACING_CAMERA @ rotation * random.uniform(0.92, 1.08)
    if random.random() < 0.35:
        matrix = matrix @ MIRROR
    offset = np.array([*spot, 1]) * distance - matrix @ anchor
    mouth = matrix @ (HEAD + np.array([0, -0.05, 0.08])) + offset
    age = random.uniform(0.2, 2.5) if random.random() < 0.75 else 4
    divers, clutter = [diver.moved(matrix, offset)], [bubbles(random, mouth, age)]
    if label == NONE and not diver.raised and random.random() < 0.25:
        divers = []
    elif label in POSES and random.random() < 0.55:  # two who cross
        beyond = np.array([*spot, 1]) * (distance + random.uniform(0.5, 2))
        divers.append(_bystander(random, beyond + random.normal(0, (0.8, 0.3, 0)), gloves, False))
    elif random.random() < 0.3:
        beyond = np.array([*random.uniform((-330, -120), (330, 120)) / focal, 1])
        beyond *= offset[2] * random.uniform(1, 2.4) + 0.5
        divers.append(_bystander(random, beyond, gloves, label in FORMS))
    if random.random() < 0.25:
        clutter.append(_rope(random, offset[2]))
    water = Water.random(random, distance, pixels, photos)
    return UnderwaterScene(label, divers, clutter, water, focal, baseline)
