"""Photometric augmentation: imitate other lights, lenses and sensors. Images are BGR uint8."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from onboard_common.arrays import Array

Range = tuple[float, float]

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_TO_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))
_WARMTH = np.array([1, 0, -0.6])  # the direction, in log BGR gains, from warm light to cold
_TEXTURE_SIDE = 1024  # pixels of the stored noise and shade, and so the largest image to degrade


@dataclass(frozen=True)
class DegradationSettings:
    """How images are degraded. Raising a chance, or widening a range, makes training harder."""

    shade_chance: float = 0.35
    blur_chance: float = 0.35
    glare_chance: float = 0.3
    noise_chance: float = 0.4
    mild_chance: float = 0.3  # that the changes of colour, exposure and noise are scaled down
    mild_strength: float = 0.4  # by this factor
    # These are natural logarithms of factors.
    log_saturation: Range = (-0.6, 0.4)
    log_exposure: Range = (-0.6, 0.45)
    log_gamma: Range = (-0.5, 0.6)
    # Standard deviations of the log gains. Lamps are often too warm or cold, seldom green or pink.
    tint: float = 0.07
    warmth: float = 0.24
    max_glare: float = 0.4  # the share of white to which black is lifted
    max_noise: float = 0.25  # times 32 grey levels
    # The standard deviations of the random colour matrix's entries, and of its columns.
    colour_mixing: float = 0.22
    colour_gain: float = 0.25


SETTINGS = DegradationSettings()


def shift_colours(image: Array, random: np.random.Generator) -> Array:
    """Return a copy in which coloured things have another hue and brightness, and greys stay."""
    change = random.normal(0, SETTINGS.colour_mixing, (3, 3)) + random.normal(
        0, SETTINGS.colour_gain, 3
    )
    # Each row of the matrix sums to 1, which is what leaves greys as they are.
    return cv2.transform(image, np.eye(3) + change - change.mean(1, keepdims=True))


def degrade(image: Array, random: np.random.Generator, grey: bool = False) -> Array:
    """Return a copy with other exposure and colour, and at times shade, blur, glare and noise.

    With `grey`, the copy has no colour.
    """
    has_shade, has_blur, has_glare, has_noise, is_mild = random.random(5) < (
        SETTINGS.shade_chance,
        SETTINGS.blur_chance,
        SETTINGS.glare_chance,
        SETTINGS.noise_chance,
        SETTINGS.mild_chance,
    )
    strength = SETTINGS.mild_strength if is_mild else 1.0
    if has_shade:
        image = cv2.multiply(image, _random_crop(_sun_and_shade(), image, random), scale=1 / 128)
    if has_blur:
        image = _blur(image, random)
    saturation = 0.0 if grey else np.exp(strength * random.uniform(*SETTINGS.log_saturation))
    image = cv2.transform(image, _TO_GREY + saturation * (np.eye(3) - _TO_GREY))
    gains = _channel_gains(random, grey) ** strength
    glare = random.uniform(0, SETTINGS.max_glare) * has_glare
    gamma = np.exp(strength * random.uniform(*SETTINGS.log_gamma))
    tone_curve = gains * (glare + (1 - glare) * _LEVELS**gamma)
    image = cv2.LUT(image, (255 * tone_curve).clip(0, 255).astype(np.uint8))
    if has_noise:
        level = random.uniform(0, SETTINGS.max_noise) * strength * min(gains.mean(), 1) ** 0.5
        image = cv2.addWeighted(
            image, 1, _random_crop(_noise(), image, random), level, -128 * level
        )
    return image


def _blur(image: Array, random: np.random.Generator) -> Array:
    """Blur with a 5x5 kernel that mixes a short, mostly level streak with defocus and sharpness."""
    kernel = np.zeros((5, 5), np.float32)
    x, y = random.integers(-2, 3), random.choice([-2, -1, 0, 0, 0, 1, 2])
    cv2.line(kernel, (2 - x, 2 - y), (2 + x, 2 + y), (1.0,))
    kernel[1:4, 1:4] += random.uniform(0, 0.3)
    kernel[2, 2] += random.uniform(0, 2)
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def _channel_gains(random: np.random.Generator, grey: bool) -> Array:
    """Draw the BGR gains (3,) of a wrong exposure and white balance."""
    cast = random.normal(0, SETTINGS.tint, 3) + random.normal(0, SETTINGS.warmth) * _WARMTH
    exposure = random.uniform(*SETTINGS.log_exposure)
    return np.asarray(np.exp((cast - cast.max()) * (not grey) + exposure))


def _random_crop(texture: Array, image: Array, random: np.random.Generator) -> Array:
    """Cut a piece of the image's size from a stored texture, which is cheaper than a new one."""
    height, width = image.shape[:2]
    top, left = (
        random.integers(_TEXTURE_SIDE - height + 1),
        random.integers(_TEXTURE_SIDE - width + 1),
    )
    return texture[top : top + height, left : left + width]


@cache
def _noise() -> Array:
    """Return Gaussian noise about the level 128."""
    values = np.random.default_rng(0).normal(128, 32, (_TEXTURE_SIDE, _TEXTURE_SIDE, 3))
    return values.clip(0, 255).astype(np.uint8)


@cache
def _sun_and_shade() -> Array:
    """Return gains, times 128, for bands of cool shade and warm sun with hard and soft edges."""
    random = np.random.default_rng(0)
    bands, hardness, slope = (
        cv2.resize(random.normal(0, 1, shape), (_TEXTURE_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
        for shape in ((18, 7), (4, 4), (8, 8))
    )
    sun = np.tanh(bands * np.exp(1.5 + 1.5 * hardness))[..., None]
    gains = np.exp(sun * [0.36, 0.4, 0.44] + 0.15 * slope[..., None] - 0.2)
    return np.asarray((128 * gains).clip(0, 255), np.uint8)
