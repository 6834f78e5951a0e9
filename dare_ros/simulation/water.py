"""The water, its light and the camera's flaws."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.simulation.signs import Random
from onboard_common.arrays import Array
from onboard_common.simulation.raycast import Floor, Light
from onboard_common.simulation.shapes import Body, join, spheres, turn, unit

BACKDROP, PHOTO_BACKDROP = (160, 120), (320, 240)
# Open sea, a deep blue pool, grey haze, a green pool and a lake.
_COLOURS = np.array(
    [[235, 155, 55], [240, 95, 15], [175, 150, 95], [105, 115, 40], [80, 125, 85]], np.float32
)
_SHARES = (0.3, 0.22, 0.18, 0.22, 0.08)
_ACROSS, _DOWN = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in BACKDROP))


def _clouds(random: Random, cells: tuple[int, int], size: tuple[int, int]) -> Array:
    noise = random.standard_normal(cells[::-1], np.float32)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)


def _floor(random: Random, colour: Array) -> Floor:
    size, roughness = (128, 128), random.uniform(0.02, 0.2)
    pattern = 1 + roughness * (_clouds(random, (10, 10), size) + _clouds(random, (48, 48), size))
    if random.random() < 0.25:  # a pool's tiles or lanes
        pattern[:, :: random.integers(6, 60)] *= 0.5
        pattern[:: random.integers(6, 60)] *= 0.6
    tint = colour * random.uniform(0.3, 1.5) * random.uniform((0.7, 0.9, 0.9), (1, 1.25, 1.5))
    texture = cv2.merge([pattern * float(channel) for channel in tint])
    down = turn(x=random.normal(3, 8), z=random.normal(0, 4))[:, 1]
    return Floor(down, random.uniform(1, 3), texture, random.uniform(15, 60))


@dataclass(frozen=True)
class Water:
    backdrop: Array  # what lies behind everything, over the whole frame
    vignette: Array
    light: Light
    floor: Floor | None
    blur: float  # pixels
    smear: Array  # pixels of motion in one exposure
    noise: float
    jpeg_quality: int

    @classmethod
    def random(
        cls, random: Random, distance: float, hand: float, photos: Sequence[Array] = ()
    ) -> "Water":
        """Haze and blur leave a hand of `hand` pixels at `distance` just readable, at worst."""
        colour = _COLOURS[random.choice(len(_COLOURS), p=_SHARES)] * np.exp(
            random.normal(0, 0.12, 3)
        )
        exposure = random.uniform(0.7, 1.2) if random.random() < 0.75 else random.uniform(0.2, 0.7)
        colour = colour * exposure
        shade = 1 - random.uniform(-0.15, 0.45) * _DOWN + random.normal(0, 0.12) * _ACROSS
        shade += random.uniform(0, 0.08) * _clouds(random, (5, 4), BACKDROP)
        shade += random.uniform(0, 0.025) * _clouds(random, (30, 2), BACKDROP) * (1 - _DOWN)
        backdrop = cv2.merge([shade * float(channel) for channel in colour])
        floor = _floor(random, colour) if random.random() < 0.55 else None
        if len(photos) and random.random() < 0.35:
            photo = photos[random.integers(len(photos))][:, :: random.choice([-1, 1])]
            height, width = photo.shape[:2]
            top, left = random.integers((height // 2, width // 2))
            part = photo[top : top + height * 2 // 3, left : left + width * 2 // 3]
            share = random.uniform(0.4, 1)
            fine, part = (cv2.resize(each, PHOTO_BACKDROP) for each in (backdrop, part))
            backdrop = (1 - share) * fine + share * part.astype(np.float32)
            floor = None
        white = colour.max() * (colour / colour.max()) ** random.uniform(0.0, 0.7)
        veil = random.uniform(0.02, 0.3) if random.random() < 0.8 else random.uniform(0.3, 0.6)
        light = Light(
            colour=white * 0.95 * 3.3 ** random.beta(1.2, 1.6),
            direction=unit(random.normal((0, -1, -0.25), (0.3, 0.1, 0.3))),
            ambient=random.uniform(0.28, 0.7),
            haze=colour * random.uniform(0.6, 1.0),
            fading=-np.log(1 - veil) / max(distance, 0.7),
            creases=random.uniform(0.03, 0.3),
        )
        vignette = 1 / (1 + random.uniform(0, 0.5) * (_ACROSS**2 + 0.56 * _DOWN**2))
        return cls(
            backdrop,
            cv2.merge([vignette] * 3),
            light,
            floor,
            blur=min(random.uniform(0.3, 1.0 if random.random() < 0.65 else 2.8), hand / 48),
            smear=random.normal(0, hand / 45, 2) * (random.random() < 0.2),
            noise=random.uniform(0.4, 1 + white.max() / 90),
            jpeg_quality=int(random.integers(55 if exposure > 0.6 else 80, 98)),
        )


def bubbles(random: Random, mouth: Array, age: float) -> Body:
    """A breath that left `mouth` `age` seconds ago, and specks adrift. In the camera's frame."""
    count, length = random.integers(30, 260), random.uniform(0.1, 0.6)
    rise = np.maximum(0.4 * age - length * random.random(count), 0)
    centres = mouth + random.normal(0, 1, (count, 3)) * (0.025 + 0.09 * rise[:, None] ** 0.7)
    centres[:, 1] -= rise
    radii = random.uniform(0.35, 1.2) * (0.003 + random.exponential(0.0045, count))
    greys = random.uniform(0.7, 3.5) * random.uniform(0.3, 1.4, (count, 1))
    specks = random.uniform((-1, -0.8, 0.6), (1, 0.8, 3), (random.integers(40), 3))
    dots = spheres(specks, random.uniform(0.001, 0.004, len(specks)), np.full(specks.shape, 1.3))
    return join([spheres(centres, radii, greys * np.ones(3), 1.0), dots])
