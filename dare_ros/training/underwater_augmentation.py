"""Underwater augmentation: the blur, colour, haze and noise of a moving camera in poor water."""

from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.simulation.signs import Random
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast

Range = tuple[float, float]

_GREY_LEVELS = np.arange(256)[:, None] / 255
# Cutting a patch from a fixed picture of noise is much faster than drawing new noise.
_NOISE = np.random.default_rng(0).normal(128, 32, (640, 640, 3)).clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class UnderwaterAugmentation:
    """How often and how strongly each flaw is applied.

    Raising a share makes its flaw more common, and widening a range makes it stronger.
    """

    # A picture gets at most one of these three.
    motion_blur_share: float = 0.3
    defocus_share: float = 0.2
    sharpen_share: float = 0.12
    motion_blur_length: Range = (0.05, 0.36)  # hand lengths
    horizontal_motion_share: float = 0.3  # of the motion blurs, as when the vehicle turns
    defocus_sigma: Range = (0.012, 0.055)  # hand lengths
    sharpen_amount: Range = (0.3, 1.5)  # of an unsharp mask

    saturation: Range = (0.45, 1.35)  # a factor
    log_brightness: Range = (-0.3, 0.25)
    log_tint_sigma: float = 0.12  # of each channel's gain
    crosstalk_sigma: float = 0.04  # of the share of one channel that leaks into another
    # A picture gets at most one of these two.
    little_red_share: float = 0.2  # as in deep water
    grey_share: float = 0.07

    log_gamma_sigma: float = 0.18
    haze_share: float = 0.25
    haze_opacity: Range = (0.2, 0.75)
    haze_brightness: Range = (10, 90)  # grey levels above the picture's mean
    noise_share: float = 0.3
    noise_gain: Range = (0, 0.1)  # on noise with a standard deviation of 32 grey levels


SETTINGS = UnderwaterAugmentation()


def degrade_underwater(picture: Array, random: Random, hand_pixels: float) -> Array:
    """Return a randomly degraded copy of a BGR picture, with its contrast normalised for a network.

    The picture must be under 640 pixels a side. `hand_pixels` is the length of the hands in it. The
    worst blur leaves such a hand just readable.
    """
    blur_choice = random.random()
    is_hazy = random.random() < SETTINGS.haze_share
    is_noisy = random.random() < SETTINGS.noise_share
    picture = _blur_or_sharpen(picture, random, blur_choice, hand_pixels)
    picture = _shift_colours(picture, random)
    haze_opacity = is_hazy * random.uniform(*SETTINGS.haze_opacity)
    picture = _apply_gamma_and_haze(picture, random, haze_opacity)
    if is_noisy:
        # Normalising the contrast will stretch a hazy picture's noise, so it gets less.
        gain = random.uniform(*SETTINGS.noise_gain) * (1 - haze_opacity)
        picture = _add_noise(picture, random, gain)
    return normalise_contrast(picture)


def motion_blur(picture: Array, length: float, angle: float) -> Array:
    """Return the picture with linear motion blur of `length` pixels, `angle` radians from level."""
    radius = int(length / 2) + 1
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    path = np.linspace(-0.5, 0.5, 8 * radius)[:, None] * length * (np.sin(angle), np.cos(angle))
    np.add.at(kernel, tuple(np.rint(path + radius).astype(int).T), 1 / len(path))
    return cv2.filter2D(picture, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def _blur_or_sharpen(picture: Array, random: Random, choice: float, hand_pixels: float) -> Array:
    """Apply motion blur, defocus, sharpening or nothing, as `choice` (0 to 1) selects."""
    if choice < SETTINGS.motion_blur_share:
        is_horizontal = random.random() < SETTINGS.horizontal_motion_share
        angle = random.normal(0, 0.15) if is_horizontal else random.uniform(0, np.pi)
        return motion_blur(
            picture, hand_pixels * random.uniform(*SETTINGS.motion_blur_length), angle
        )
    choice -= SETTINGS.motion_blur_share
    if choice < SETTINGS.defocus_share:
        sigma = hand_pixels * random.uniform(*SETTINGS.defocus_sigma)
        return cv2.GaussianBlur(picture, (0, 0), sigma)
    choice -= SETTINGS.defocus_share
    if choice < SETTINGS.sharpen_share:
        amount = random.uniform(*SETTINGS.sharpen_amount)
        return cv2.addWeighted(picture, 1 + amount, cv2.blur(picture, (3, 3)), -amount, 0)
    return picture


def _shift_colours(picture: Array, random: Random) -> Array:
    """Mix the colour channels by a random 3x3 matrix."""
    saturation = random.uniform(*SETTINGS.saturation)
    log_tint = random.normal(0, SETTINGS.log_tint_sigma, (3, 1))
    gains = np.exp(log_tint + random.uniform(*SETTINGS.log_brightness))
    crosstalk = random.normal(0, SETTINGS.crosstalk_sigma, (3, 3))
    matrix = gains * (saturation * np.eye(3) + (1 - saturation) / 3 + crosstalk)
    choice = random.random()
    if choice < SETTINGS.little_red_share:
        matrix[2] *= max(random.uniform(-0.3, 0.6), 0)  # a third of these have no red at all
    elif choice < SETTINGS.little_red_share + SETTINGS.grey_share:
        matrix = np.tile(random.dirichlet((2, 8, 4)), (3, 1))  # a grey camera sees mostly green
    return cv2.transform(picture, matrix)


def _apply_gamma_and_haze(picture: Array, random: Random, opacity: float) -> Array:
    """Apply a random gamma, and blend the picture toward a lighter shade of its mean colour."""
    haze = np.array(cv2.mean(picture)[:3]) + random.uniform(*SETTINGS.haze_brightness)
    gamma = np.exp(random.normal(0, SETTINGS.log_gamma_sigma))
    table = (1 - opacity) * 255 * _GREY_LEVELS**gamma + opacity * haze
    return cv2.LUT(picture, table.clip(0, 255).astype(np.uint8)[None])


def _add_noise(picture: Array, random: Random, gain: float) -> Array:
    height, width = picture.shape[:2]
    top, left = random.integers(len(_NOISE) - np.array([height, width]))
    noise = _NOISE[top : top + height, left : left + width]
    return cv2.addWeighted(picture, 1, noise, gain, -128 * gain)
