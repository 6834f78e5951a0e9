"""The water around a diver: its colour, light, floor and bubbles, and the camera's flaws.

Colours of water and light are BGR from 0 to 255.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.simulation.signs import Random
from onboard_common.arrays import Array
from onboard_common.simulation.raycast import Floor, Light
from onboard_common.simulation.shapes import Body, join, spheres, turn, unit

# Backdrops are small, since they are blurred anyway. Both sizes are (width, height) in pixels.
BACKDROP_SIZE = (160, 120)
PHOTO_BACKDROP_SIZE = (320, 240)
# Each kind of water's colour, and the share of the scenes that have it.
WATER_KINDS = {
    "open sea": ((235, 155, 55), 0.3),
    "deep blue pool": ((240, 95, 15), 0.22),
    "grey haze": ((175, 150, 95), 0.18),
    "green pool": ((105, 115, 40), 0.22),
    "lake": ((80, 125, 85), 0.08),
}
# Each backdrop pixel's place, from -1 at the left or top to 1 at the right or bottom.
_ACROSS, _DOWN = np.meshgrid(
    *(np.linspace(-1, 1, side, dtype=np.float32) for side in BACKDROP_SIZE)
)


@dataclass(frozen=True)
class WaterShares:
    """The share of random waters that have each property. Raising one makes it more common."""

    well_exposed: float = 0.75  # the others are dim, down to near dark
    floor: float = 0.55
    tiled_floor: float = 0.25  # of those with a floor
    photo_backdrop: float = 0.35  # if photos are given
    clear: float = 0.8  # haze takes up to 30% of the diver's light; in the others, up to 60%
    sharp: float = 0.65  # the others may be well out of focus
    motion_blur: float = 0.2


SHARES = WaterShares()


@dataclass(frozen=True)
class Water:
    """All that a scene's picture depends on, apart from the things in it."""

    backdrop: Array  # float32 (H, W, 3), stretched over the whole frame behind everything
    vignette: Array  # float32 (H, W, 3), the factor on each place's brightness
    light: Light
    floor: Floor | None
    blur: float  # the standard deviation of the defocus, in pixels
    motion: Array  # (2,), pixels that the picture moves in x and y during one exposure
    noise: float  # the standard deviation of the sensor's noise, in grey levels
    jpeg_quality: int

    @classmethod
    def random(
        cls, random: Random, distance: float, hand_pixels: float, photos: Sequence[Array] = ()
    ) -> "Water":
        """Return random water for a hand that is `distance` metres away and `hand_pixels` long.

        At their worst, the haze and the blur leave that hand just readable. `photos` are BGR
        pictures, of which one may be blended into the backdrop.
        """
        colour, exposure = _water_colour(random)
        backdrop = _shaded_backdrop(random, colour)
        floor = _random_floor(random, colour) if random.random() < SHARES.floor else None
        if len(photos) and random.random() < SHARES.photo_backdrop:
            backdrop, floor = _blend_with_photo(random, backdrop, photos), None
        # The light on the diver has crossed less water, so it is less tinted than the backdrop.
        white = colour.max() * (colour / colour.max()) ** random.uniform(0.0, 0.7)
        light = _random_light(random, colour, white, distance)
        vignette = 1 / (1 + random.uniform(0, 0.5) * (_ACROSS**2 + 0.56 * _DOWN**2))
        max_blur = 1.0 if random.random() < SHARES.sharp else 2.8
        return cls(
            backdrop,
            cv2.merge([vignette] * 3),
            light,
            floor,
            blur=min(random.uniform(0.3, max_blur), hand_pixels / 48),
            motion=random.normal(0, hand_pixels / 45, 2) * (random.random() < SHARES.motion_blur),
            noise=random.uniform(0.4, 1 + white.max() / 90),
            jpeg_quality=int(random.integers(55 if exposure > 0.6 else 80, 98)),
        )


def _water_colour(random: Random) -> tuple[Array, float]:
    """Return the water's colour as the camera sees it, and the exposure that is part of it."""
    colours, shares = zip(*WATER_KINDS.values(), strict=True)
    colour = np.array(colours[random.choice(len(colours), p=shares)], np.float32)
    tint = np.exp(random.normal(0, 0.12, 3))
    is_well_exposed = random.random() < SHARES.well_exposed
    exposure = random.uniform(0.7, 1.2) if is_well_exposed else random.uniform(0.2, 0.7)
    return colour * tint * exposure, exposure


def _smooth_noise(random: Random, cells: tuple[int, int], size: tuple[int, int]) -> Array:
    """Return a coarse grid of Gaussian noise, enlarged. Both sizes are (width, height)."""
    noise = random.standard_normal(cells[::-1], np.float32)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)


def _shaded_backdrop(random: Random, colour: Array) -> Array:
    """Return open water with a gradient, faint clouds, and rays of light from above."""
    shade = 1 - random.uniform(-0.15, 0.45) * _DOWN + random.normal(0, 0.12) * _ACROSS
    shade += random.uniform(0, 0.08) * _smooth_noise(random, (5, 4), BACKDROP_SIZE)
    shade += random.uniform(0, 0.025) * _smooth_noise(random, (30, 2), BACKDROP_SIZE) * (1 - _DOWN)
    return np.asarray(cv2.merge([shade * float(channel) for channel in colour]))


def _blend_with_photo(random: Random, backdrop: Array, photos: Sequence[Array]) -> Array:
    """Return the backdrop mixed with a random part of a random photo, which may be mirrored."""
    photo = photos[random.integers(len(photos))][:, :: random.choice([-1, 1])]
    height, width = photo.shape[:2]
    top, left = random.integers((height // 2, width // 2))
    part = photo[top : top + height * 2 // 3, left : left + width * 2 // 3]
    share = random.uniform(0.4, 1)
    backdrop, part = (cv2.resize(each, PHOTO_BACKDROP_SIZE) for each in (backdrop, part))
    return np.asarray((1 - share) * backdrop + share * part.astype(np.float32))


def _random_floor(random: Random, water_colour: Array) -> Floor:
    """Return a mottled seabed or a pool's tiles, 1 to 3 m below the camera."""
    size = (128, 128)
    roughness = random.uniform(0.02, 0.2)
    mottling = _smooth_noise(random, (10, 10), size) + _smooth_noise(random, (48, 48), size)
    pattern = 1 + roughness * mottling
    if random.random() < SHARES.tiled_floor:
        pattern[:, :: random.integers(6, 60)] *= 0.5
        pattern[:: random.integers(6, 60)] *= 0.6
    tint = water_colour * random.uniform(0.3, 1.5) * random.uniform((0.7, 0.9, 0.9), (1, 1.25, 1.5))
    texture = cv2.merge([pattern * float(channel) for channel in tint])
    down = turn(x=random.normal(3, 8), z=random.normal(0, 4))[:, 1]
    return Floor(down, random.uniform(1, 3), texture, random.uniform(15, 60))


def _random_light(random: Random, water_colour: Array, white: Array, distance: float) -> Light:
    """Return light from above, with haze that takes a random share of it over `distance` metres."""
    is_clear = random.random() < SHARES.clear
    lost_share = random.uniform(0.02, 0.3) if is_clear else random.uniform(0.3, 0.6)
    return Light(
        colour=white * 0.95 * 3.3 ** random.beta(1.2, 1.6),
        direction=unit(random.normal((0, -1, -0.25), (0.3, 0.1, 0.3))),
        ambient=random.uniform(0.28, 0.7),
        haze=water_colour * random.uniform(0.6, 1.0),
        fading=-np.log(1 - lost_share) / max(distance, 0.7),
        creases=random.uniform(0.03, 0.3),
    )


def bubbles(random: Random, mouth: Array, age: float) -> Body:
    """Return the bubbles of a breath that left `mouth` `age` seconds ago, and drifting particles.

    `mouth` (3,) and the result are in the camera's frame, in which y points down.
    """
    count = random.integers(30, 260)
    plume_length = random.uniform(0.1, 0.6)
    risen = np.maximum(0.4 * age - plume_length * random.random(count), 0)  # at 0.4 m/s
    scatter = 0.025 + 0.09 * risen[:, None] ** 0.7  # the plume widens as it rises
    centres = mouth + random.normal(0, 1, (count, 3)) * scatter
    centres[:, 1] -= risen
    radii = random.uniform(0.35, 1.2) * (0.003 + random.exponential(0.0045, count))
    greys = random.uniform(0.7, 3.5) * random.uniform(0.3, 1.4, (count, 1))
    return join([spheres(centres, radii, greys * np.ones(3), 1.0), _particles(random)])


def _particles(random: Random) -> Body:
    """Return up to 40 bright particles, 0.6 to 3 m in front of the camera."""
    centres = random.uniform((-1, -0.8, 0.6), (1, 0.8, 3), (random.integers(40), 3))
    radii = random.uniform(0.001, 0.004, len(centres))
    return spheres(centres, radii, np.full(centres.shape, 1.3))
