"""Other lights, lenses and sensors, made from the ones that we have. Images are BGR uint8."""

from functools import cache

import cv2
import numpy as np

from onboard_common.arrays import Array

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_TO_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))
_BANK_SIDE = 1024


def dye(image: Array, random: np.random.Generator) -> Array:
    """Change the hue and brightness of coloured things at random, and leave greys as they are."""
    change = random.normal(0, 0.22, (3, 3)) + random.normal(0, 0.25, 3)
    return cv2.transform(image, np.eye(3) + change - change.mean(1, keepdims=True))


def degrade(image: Array, random: np.random.Generator, grey: bool = False) -> Array:
    """A copy with some of: shade and sun, blur, wrong exposure and white balance, glare, noise."""
    shade, blur, glare, noise, mild = random.random(5) < (0.35, 0.35, 0.3, 0.4, 0.3)
    strength = 0.4 if mild else 1.0
    if shade:
        image = cv2.multiply(image, _window(_sun_patches(), image, random), scale=1 / 128)
    if blur:
        kernel = np.zeros((5, 5), np.float32)
        x, y = random.integers(-2, 3), random.choice([-2, -1, 0, 0, 0, 1, 2])
        cv2.line(kernel, (2 - x, 2 - y), (2 + x, 2 + y), (1.0,))
        kernel[1:4, 1:4] += random.uniform(0, 0.3)
        kernel[2, 2] += random.uniform(0, 2)
        image = cv2.filter2D(image, -1, kernel / kernel.sum())
    saturation = 0.0 if grey else np.exp(strength * random.uniform(-0.6, 0.4))
    image = cv2.transform(image, _TO_GREY + saturation * (np.eye(3) - _TO_GREY))
    # Lamps are mostly too warm or too cold, seldom green or pink.
    cast = random.normal(0, 0.07, 3) + random.normal(0, 0.24) * np.array([1, 0, -0.6])
    gains = np.exp(strength * ((cast - cast.max()) * (not grey) + random.uniform(-0.6, 0.45)))
    haze = random.uniform(0, 0.4) * glare
    curve = haze + (1 - haze) * _LEVELS ** np.exp(strength * random.uniform(-0.5, 0.6))
    image = cv2.LUT(image, (255 * curve * gains).clip(0, 255).astype(np.uint8))
    if noise:
        level = random.uniform(0, 0.25) * strength * min(gains.mean(), 1) ** 0.5
        image = cv2.addWeighted(image, 1, _window(_noise(), image, random), level, -128 * level)
    return image


def _window(bank: Array, image: Array, random: np.random.Generator) -> Array:
    height, width = image.shape[:2]
    top, left = random.integers(_BANK_SIDE - height + 1), random.integers(_BANK_SIDE - width + 1)
    return bank[top : top + height, left : left + width]


@cache
def _noise() -> Array:
    values = np.random.default_rng(0).normal(128, 32, (_BANK_SIDE, _BANK_SIDE, 3))
    return values.clip(0, 255).astype(np.uint8)


@cache
def _sun_patches() -> Array:
    """Gains times 128: bands of cool shade and warm sun, with edges both hard and soft."""
    random = np.random.default_rng(0)
    bands, hardness, slope = (
        cv2.resize(random.normal(0, 1, shape), (_BANK_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
        for shape in ((18, 7), (4, 4), (8, 8))
    )
    sun = np.tanh(bands * np.exp(1.5 + 1.5 * hardness))[..., None]
    gains = np.exp(sun * [0.36, 0.4, 0.44] + 0.15 * slope[..., None] - 0.2)
    return np.asarray((128 * gains).clip(0, 255), np.uint8)
