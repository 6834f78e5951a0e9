"""What a moving vehicle in poor water makes of a picture."""

import cv2
import numpy as np

from dare_ros.simulation.signs import Random
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast

_LEVELS = np.arange(256)[:, None] / 255
_NOISE = np.random.default_rng(0).normal(128, 32, (640, 640, 3)).clip(0, 255).astype(np.uint8)


def streak(picture: Array, length: float, angle: float) -> Array:
    """Smeared evenly over `length` pixels, at `angle` radians from the rows."""
    half = int(length / 2) + 1
    kernel = np.zeros((2 * half + 1,) * 2, np.float32)
    along = np.linspace(-0.5, 0.5, 8 * half)[:, None] * length * (np.sin(angle), np.cos(angle))
    np.add.at(kernel, tuple(np.rint(along + half).astype(int).T), 1 / len(along))
    return cv2.filter2D(picture, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def _recoloured(picture: Array, random: Random, may_be_grey: bool) -> Array:
    saturation = random.uniform(0.45, 1.35)
    gains = np.exp(random.normal(0, 0.12, (3, 1)) + random.uniform(-0.3, 0.25))
    mixing = gains * (
        saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.04, (3, 3))
    )
    kind = random.random()
    if kind < 0.2:  # deep water has no red
        mixing[2] *= max(random.uniform(-0.3, 0.6), 0)
    elif kind < 0.27 and may_be_grey:
        mixing = np.tile(random.dirichlet((2, 8, 4)), (3, 1))
    return cv2.transform(picture, mixing)


def murky(picture: Array, random: Random, hand: float, may_be_grey: bool = True) -> Array:
    """A network's input, from a BGR picture whose hands are about `hand` pixels long.

    The worst blur leaves such a hand just readable.
    """
    lens, is_hazy, is_noisy = random.random(), random.random() < 0.25, random.random() < 0.3
    if lens < 0.3:
        angle = random.normal(0, 0.15) if random.random() < 0.3 else random.uniform(0, np.pi)
        picture = streak(picture, hand * random.uniform(0.05, 0.36), angle)
    elif lens < 0.5:
        picture = cv2.GaussianBlur(picture, (0, 0), hand * random.uniform(0.012, 0.055))
    elif lens < 0.62:  # as cameras sharpen
        amount = random.uniform(0.3, 1.5)
        picture = cv2.addWeighted(picture, 1 + amount, cv2.blur(picture, (3, 3)), -amount, 0)
    picture = _recoloured(picture, random, may_be_grey)
    veil = is_hazy * random.uniform(0.2, 0.75)
    water = np.array(cv2.mean(picture)[:3]) + random.uniform(10, 90)
    curve = (1 - veil) * 255 * _LEVELS ** np.exp(random.normal(0, 0.18)) + veil * water
    picture = cv2.LUT(picture, curve.clip(0, 255).astype(np.uint8)[None])
    if is_noisy:
        (height, width), level = picture.shape[:2], random.uniform(0, 0.1) * (1 - veil)
        top, left = random.integers(len(_NOISE) - np.array([height, width]))
        grain = _NOISE[top : top + height, left : left + width]
        picture = cv2.addWeighted(picture, 1, grain, level, -128 * level)
    return normalise_contrast(picture)
