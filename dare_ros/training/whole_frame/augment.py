"""Augmentation for whole frames: other distances, angles and water, made from the given pictures.

Views are BGR bytes of shape (views, size, size, 3), with the left view first.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.signs.views import made_up_right_view
from onboard_common.arrays import Array

Range = tuple[float, float]


@dataclass(frozen=True)
class FrameAugmentation:
    """How much a frame is varied. Raising a value or widening a range varies it more."""

    # Shares of the width, for a single view's made-up partner. CADDY's hands lie in this range.
    disparity: Range = (0.03, 0.35)
    rotation_sigma: float = 7  # degrees
    log_zoom: Range = (-0.15, 0.2)
    log_stretch_sigma: float = 0.05  # of the width against the height
    max_shift: float = 0.07  # a share of the side
    saturation: Range = (0.5, 1.3)  # a factor
    contrast: Range = (0.65, 1.25)  # a factor
    log_brightness: Range = (-0.35, 0.2)
    log_tint_sigma: float = 0.1  # of each channel's gain
    blur_share: float = 0.2  # of the frames
    blur_sigma: Range = (0.4, 1.2)  # pixels


SETTINGS = FrameAugmentation()


def augment(views: Array, random: np.random.Generator, may_mirror: bool, is_single: bool) -> Array:
    """Return the views, all changed in the same random way so that they stay a stereo pair.

    `is_single` says that the sample has no right view, so that one is made up anew.
    """
    size = views.shape[1]
    if is_single and len(views) == 2:
        right = made_up_right_view(views[0], random.uniform(*SETTINGS.disparity))
        views = np.stack([views[0], right])
    if may_mirror and random.random() < 0.5:
        views = views[::-1, :, ::-1]  # in a mirror, the left camera becomes the right one
    warp = _random_warp(size, random)
    colours = _random_colour_matrix(views[0, ::8, ::8].mean(), random)
    blur = random.uniform(*SETTINGS.blur_sigma) if random.random() < SETTINGS.blur_share else 0
    changed = []
    for view in views:
        view = cv2.warpAffine(view, warp, (size, size), borderMode=cv2.BORDER_REPLICATE)
        view = cv2.transform(view, colours)
        changed.append(cv2.GaussianBlur(view, (0, 0), blur) if blur else view)
    return np.stack(changed)


def _random_warp(size: int, random: np.random.Generator) -> Array:
    """Return an affine matrix (2, 3) that rotates, zooms, stretches and shifts a square picture."""
    angle = random.normal(0, SETTINGS.rotation_sigma)
    zoom = np.exp(random.uniform(*SETTINGS.log_zoom))
    matrix: Array = cv2.getRotationMatrix2D((size / 2, size / 2), angle, zoom)
    stretch = np.exp(random.normal(0, SETTINGS.log_stretch_sigma))
    matrix[0] = stretch * matrix[0] + (0, 0, (1 - stretch) * size / 2)
    matrix[:, 2] += random.uniform(-SETTINGS.max_shift, SETTINGS.max_shift, 2) * size
    return matrix


def _random_colour_matrix(mean_level: float, random: np.random.Generator) -> Array:
    """Return an affine matrix (3, 4) that changes saturation, contrast, brightness and tint."""
    saturation = random.uniform(*SETTINGS.saturation)
    contrast = random.uniform(*SETTINGS.contrast)
    log_tint = random.normal(0, SETTINGS.log_tint_sigma, 3)
    gains = np.exp(log_tint + random.uniform(*SETTINGS.log_brightness))[:, None]
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    offset = np.full((3, 1), (1 - contrast) * mean_level)
    return np.asarray(gains * np.hstack([mixing, offset]))


def scramble(views: Array, random: np.random.Generator) -> Array:
    """Return views with the same colours but no sign left in them, as an example of `none`."""
    size, way = views.shape[1], random.integers(3)
    if way == 0:  # enlarge one corner
        corners = np.rot90(views, int(random.integers(4)), (1, 2))[:, : size // 4, : size // 4]
        return np.stack([cv2.resize(corner, (size, size)) for corner in corners])
    if way == 1:  # blur everything away
        return np.stack([cv2.blur(view, (size // 2, size // 2)) for view in views])
    tile = max(size // int(random.integers(8, 33)), 1)  # shuffle a grid of tiles
    starts = random.permutation(np.arange(0, size, tile))
    order = np.concatenate([np.arange(start, min(start + tile, size)) for start in starts])
    return views[:, order][:, :, order]
