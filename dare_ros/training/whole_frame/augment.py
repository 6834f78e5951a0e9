"""Other distances, angles and water, made from the pictures that we have."""

import cv2
import numpy as np

from dare_ros.signs.views import made_up_right_view
from onboard_common.arrays import Array

DISPARITIES = (0.03, 0.35)  # of the width; CADDY's hands lie within this


def augment(views: Array, random: np.random.Generator, may_mirror: bool, is_single: bool) -> Array:
    """Change all views (views, size, size, 3) alike, so that they stay a pair."""
    size = views.shape[1]
    if is_single and len(views) == 2:
        views = np.stack([views[0], made_up_right_view(views[0], random.uniform(*DISPARITIES))])
    if may_mirror and random.random() < 0.5:
        views = views[::-1, :, ::-1]  # in a mirror, the left camera is the right one
    matrix: Array = cv2.getRotationMatrix2D(
        (size / 2, size / 2), random.normal(0, 7), np.exp(random.uniform(-0.15, 0.2))
    )
    stretch = np.exp(random.normal(0, 0.05))
    matrix[0] = stretch * matrix[0] + (0, 0, (1 - stretch) * size / 2)
    matrix[:, 2] += random.uniform(-0.07, 0.07, 2) * size
    saturation, contrast = random.uniform(0.5, 1.3), random.uniform(0.65, 1.25)
    gains = np.exp(random.normal(0, 0.1, 3) + random.uniform(-0.35, 0.2))[:, None]
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    offset = np.full((3, 1), (1 - contrast) * views[0, ::8, ::8].mean())
    colours = gains * np.hstack([mixing, offset])
    blur = random.uniform(0.4, 1.2) if random.random() < 0.2 else 0
    changed = []
    for view in views:
        view = cv2.warpAffine(view, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
        view = cv2.transform(view, colours)
        changed.append(cv2.GaussianBlur(view, (0, 0), blur) if blur else view)
    return np.stack(changed)


def scramble(views: Array, random: np.random.Generator) -> Array:
    """The same colours with no sign left in them: a corner, a blur or shuffled tiles."""
    size, kind = views.shape[1], random.integers(3)
    if kind == 0:
        corner = np.rot90(views, int(random.integers(4)), (1, 2))[:, : size // 4, : size // 4]
        return np.stack([cv2.resize(view, (size, size)) for view in corner])
    if kind == 1:
        return np.stack([cv2.blur(view, (size // 2, size // 2)) for view in views])
    tile = max(size // int(random.integers(8, 33)), 1)
    starts = random.permutation(np.arange(0, size, tile))
    order = np.concatenate([np.arange(start, min(start + tile, size)) for start in starts])
    return views[:, order][:, :, order]
