"""A diver in water before a stereo camera, and the pictures that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dare_ros.signs.tree import NONE, POSES
from dare_ros.simulation.diver import HEAD, MIRROR, YELLOW, Posture, build_diver, hose
from dare_ros.simulation.signs import (
    FORMS,
    TWO_HANDED,
    Arm,
    Random,
    hands_in,
    meaningless_arm,
    resting_arm,
    signing_arms,
)
from dare_ros.simulation.water import BACKDROP, Water, bubbles
from onboard_common.arrays import Array
from onboard_common.simulation.raycast import draw
from onboard_common.simulation.shapes import Body, Builder, Vector, join, turn

WIDTH, HEIGHT = 640, 480
CENTRE = np.array([WIDTH / 2, HEIGHT / 2])
WHOLE_FRAME = (0, 0, WIDTH, HEIGHT)
HAND_LENGTH = 0.18
HAND_PIXELS = (40, 300)
FACING_CAMERA = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True)
class UnderwaterScene:
    """In the left camera's frame."""

    label: str
    body: Body
    held_up: list[Body]  # the hands that sign, or that are raised and mean nothing
    resting: list[Body]
    water: Water
    focal: float
    baseline: float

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
        zoom, step = fine[0] / (x1 - x0), BACKDROP[0] / WIDTH

        def in_window(image: Array, shift: float) -> Array:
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


def _arms(label: str, random: Random) -> tuple[list[Arm], bool]:
    if label in FORMS:
        return [*signing_arms(label, random), resting_arm(random)][:2], False
    is_raised = label == NONE and random.random() < 0.55
    first = meaningless_arm(random) if is_raised else resting_arm(random)
    is_busy = is_raised and random.random() < 0.15
    return [first, meaningless_arm(random) if is_busy else resting_arm(random)], is_raised


def _posture(label: str, random: Random) -> tuple[Posture, Array]:
    """A diver who faces the camera is waiting or signing; the poses are turned away from it."""
    angles: tuple[float, float, float]
    away = random.choice([-1, 1]) * random.uniform(55, 180)
    if label == "turning_vertically":
        posture, angles = Posture(random.uniform(-8, 18), random.uniform(5, 60)), (0, away, 0)
    elif label == "turning_horizontally":
        posture, angles = Posture(random.uniform(70, 95), random.uniform(70, 110)), (0, away, 0)
    elif label == "free_swim":
        posture = Posture(0, random.uniform(0, 22), random.choice([-1, 1]) * random.uniform(8, 22))
        angles = (random.uniform(62, 110), np.sign(away) * random.uniform(50, 140), 0)
    else:
        lean = random.uniform(-8, 25) if random.random() < 0.7 else random.uniform(25, 85)
        posture, angles = Posture(lean, random.uniform(0, 100)), (0, 0, 0)
    return posture, turn(*random.normal(0, (6, 8, 6))) @ turn(*angles)


def _bystander(random: Random, beyond: float, focal: float, may_sign: bool) -> Body:
    label = str(
        random.choice([*FORMS] if may_sign and random.random() < 0.3 else [NONE, NONE, *POSES])
    )
    (right, left), _ = _arms(label, random)
    posture, rotation = _posture(label, random)
    body, _ = build_diver(right, left, posture, int(random.integers(2**32)))
    spot = np.array([*random.uniform((-330, -120), (330, 120)) / focal, 1])
    return body.moved(FACING_CAMERA @ rotation, spot * (beyond * random.uniform(1.6, 2.6) + 0.5))


def _rope(random: Random, depth: float) -> Body:
    parts, controls = Builder(), random.normal((0, 0, depth + 0.8), (0.5, 0.3, 0.1), (4, 3))
    controls[:, 1] += (-1.5, -0.5, 0.3, 1.2)
    colour = YELLOW * random.uniform(0.1, 1.2)
    hose(parts, controls, random.uniform(0.004, 0.012), colour, 0.1)
    return parts.body()


def random_scene(label: str, random: Random, photos: Sequence[Array] = ()) -> UnderwaterScene:
    """`photos` are backgrounds that show no sign."""
    focal, baseline = random.uniform(450, 900), random.uniform(0.05, 0.17)
    (right, left), is_raised = _arms(label, random)
    posture, rotation = _posture(label, random)
    body, hands = build_diver(right, left, posture, int(random.integers(2**32)))
    smallest, largest = HAND_PIXELS
    if label in POSES:
        smallest, largest = 28, 75
    elif label == "mosaic":
        largest = 190
    pixels = smallest * (largest / smallest) ** random.beta(1.2, 1.7)
    distance = focal * HAND_LENGTH / pixels
    if label in POSES:
        anchor = turn(x=posture.lean) @ (0, -0.55, 0)
        margin = np.array([220, 170])
    elif label in FORMS or is_raised:
        is_both = label in TWO_HANDED
        anchor = (right.palm + MIRROR @ left.palm) / 2 if is_both else right.palm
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
    placed = [hand.moved(matrix, offset) for hand in hands]
    mouth = matrix @ (HEAD + np.array([0, -0.05, 0.08])) + offset
    age = random.uniform(0.2, 2.5) if random.random() < 0.75 else 4
    parts = [body.moved(matrix, offset), bubbles(random, mouth, age)]
    if label == NONE and not is_raised and random.random() < 0.3:
        parts, placed = parts[1:], []
    elif random.random() < 0.2:
        parts.append(_bystander(random, offset[2], focal, label in FORMS))
    if random.random() < 0.25:
        parts.append(_rope(random, offset[2]))
    count = hands_in(label) or int(is_raised)
    water = Water.random(random, distance, pixels, photos)
    return UnderwaterScene(
        label, join(parts), placed[:count], placed[count:], water, focal, baseline
    )
