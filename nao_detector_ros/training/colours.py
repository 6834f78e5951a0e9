"""Other carpets, jerseys, lights and cameras, made from the ones that we have."""

import cv2
import numba
import numpy as np

from onboard_common.arrays import Array

_NOISE = np.random.default_rng(0).standard_normal(1 << 20, np.float32)
_LEVELS = np.linspace(0, 1, 256)


def recolour(image: Array, random: np.random.Generator) -> None:
    """Change a BGR float image (3, height, width) in place."""
    dice = random.random(8)
    if dice[0] < 0.2:
        kernel = np.zeros((3, 5), np.float32)
        slope = int(random.integers(3))
        cv2.line(kernel, (0, slope), (4, 2 - slope), (1.0,))
        kernel[1, 2] += random.uniform(0, 4)
        for plane in image:
            cv2.filter2D(plane, -1, kernel / kernel.sum(), plane)
    carpet = (
        np.exp(random.normal(0, 0.25, 3) + random.uniform(-1.3, 0.35))
        if dice[1] < 0.5
        else np.ones(3)
    )
    jersey = random.permutation(3) if dice[2] < 0.5 else np.arange(3)
    jersey_gain = random.uniform(0.15, 1.1) if dice[3] < 0.3 else 1.0
    saturation = 0.0 if dice[4] < 0.07 else random.uniform(0.5, 1.5)
    gains = np.exp(random.normal(0, 0.15, 3) * (saturation > 0) + random.uniform(-0.9, 0.35))
    levels = _LEVELS ** np.exp(random.uniform(-0.45, 0.6))
    haze = random.uniform(0, 0.3) if dice[5] < 0.3 else 0.0
    curves = (255 * (haze + (1 - haze) * levels) * gains[:, None]).astype(np.float32)
    _dye(
        image,
        carpet.astype(np.float32),
        np.eye(3, dtype=np.float32)[jersey] * np.float32(jersey_gain),
        saturation,
    )
    _light(image, curves, random.normal(0, 0.25, 2))
    if dice[6] < 0.4:
        start = random.integers(len(_NOISE) - image.size)
        image += _NOISE[start : start + image.size].reshape(image.shape) * np.float32(4 * dice[7])


@numba.njit(cache=True, fastmath=True)
def _white_balance(image: Array) -> Array:
    """The brightest pixels stand for white, so a yellow lamp does not make a robot a jersey."""
    white = np.full(3, 1e-3)
    for y in range(0, image.shape[1], 3):
        for x in range(0, image.shape[2], 3):
            weight = (min(image[0, y, x], image[1, y, x], image[2, y, x]) / 255 + 1e-3) ** 6
            for channel in range(3):
                white[channel] += weight * image[channel, y, x]
    balance: Array = (white.mean() / white).astype(np.float32)
    return balance


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _dye(image: Array, carpet: Array, jersey: Array, saturation: float) -> None:
    """Scale green pixels by `carpet`; mix other coloured pixels' channels by `jersey`."""
    single = np.float32  # float64 constants would halve the loop's speed
    zero, one, colourful = single(0), single(1), single(saturation)
    for_blue, for_green, for_red = _white_balance(image)
    (bb, bg, br), (gb, gg, gr), (rb, rg, rr) = jersey
    carpet_blue, carpet_green, carpet_red = carpet
    blues, greens, reds = image[0].ravel(), image[1].ravel(), image[2].ravel()
    for index in range(len(blues)):
        b, g, r = blues[index], greens[index], reds[index]
        blue, green, red = b * for_blue, g * for_green, r * for_red
        scale = one / (max(blue, green, red) + single(15))
        greenness = (green - max(red, single(0.85) * blue + single(0.15) * red)) * scale
        is_carpet = min(max(greenness * single(8) - single(0.3), zero), one)
        chroma = (max(red, blue) - min(blue, green, red)) * scale
        is_jersey = min(max(chroma * single(5) - single(1.2), zero), one) * (one - is_carpet)
        blue = b + is_jersey * (bb * b + bg * g + br * r - b) + is_carpet * (carpet_blue - one) * b
        green = (
            g + is_jersey * (gb * b + gg * g + gr * r - g) + is_carpet * (carpet_green - one) * g
        )
        red = r + is_jersey * (rb * b + rg * g + rr * r - r) + is_carpet * (carpet_red - one) * r
        grey = single(0.114) * blue + single(0.587) * green + single(0.299) * red
        blues[index] = grey + colourful * (blue - grey)
        greens[index] = grey + colourful * (green - grey)
        reds[index] = grey + colourful * (red - grey)


@numba.njit(cache=True, fastmath=True)
def _light(image: Array, curves: Array, slope: Array) -> None:
    _, height, width = image.shape
    across = (slope[0] * (np.arange(width) / width - 0.5)).astype(np.float32)
    for channel in range(3):
        for y in range(height):
            down = np.float32(1 + slope[1] * (y / height - 0.5))
            for x in range(width):
                level = np.uint8(min(max(image[channel, y, x], np.float32(0)), np.float32(255)))
                lit = curves[channel, level] * abs(down + across[x])
                image[channel, y, x] = min(lit, np.float32(255))
