"""Copy-paste augmentation: blend cutouts into scenes.

A cutout is BGRA uint8 (height, width, 4) whose colours are already multiplied by its alpha.
"""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.training.detection.labels import share_inside
from onboard_common.training.detection.scenes import NO_TOKEN, Scene, from_centres

MAX_COVERED = 0.55  # an object of which a cutout hides a larger share becomes an ignored region
MAX_SHRINK = 2.2  # a cutout is halved until one warp shrinks it by less, to avoid aliasing
MIN_CUTOUT_SIDE = 8  # pixels; it is not halved below this
SHADOW_STEP = 8  # a shadow is drawn from one pixel in so many, which is quick and soft
MIN_WHITE = 10  # added to the white level, so that a black image still has a colour


def as_cutout(pixels: Array, alpha: Array) -> Array:
    """Make a cutout from BGR pixels (height, width, 3) and an alpha (height, width) from 0 to 1."""
    return np.dstack([pixels * alpha[..., None], 255 * alpha]).clip(0, 255).astype(np.uint8)


def paste(scene: Scene, cutout: Array, matrix: Array, gains: Array, haze: float = 0.0) -> Array:
    """Blend a cutout into the scene in place, and return the box (4,) of its visible part.

    `matrix` (2, 3) maps fractions of the cutout to the scene's pixels. The colours are mixed with
    the share `haze` of white, and multiplied by `gains` (3,). Objects that the cutout hides become
    ignored regions. The box is empty if nothing is in view.
    """
    left, top, layer = _warped(cutout, matrix, scene.pixels)
    if not layer.size:
        return np.zeros(4, np.float32)
    height, width = layer.shape[:2]
    target = scene.pixels[top : top + height, left : left + width]
    lit = cv2.transform(layer, np.column_stack([np.diag(gains * (1 - haze)), gains * haze]))
    target[:] = cv2.add(_shaded(target, layer, 1.0), lit)
    _, solid = cv2.threshold(cv2.extractChannel(layer, 3), 127, 255, cv2.THRESH_BINARY)
    if scene.uncovered is not None:
        scene.uncovered[top : top + height, left : left + width] &= ~solid
    x, y, width, height = cv2.boundingRect(solid)
    box = np.array([left + x, top + y, left + x + width, top + y + height], np.float32)
    _ignore_hidden_objects(scene, box, solid, left, top)
    x0, y0, x1, y1 = (box * len(scene.tokens) / len(scene.pixels) + 0.5).astype(int)
    scene.tokens[y0:y1, x0:x1] = NO_TOKEN
    return box


def _ignore_hidden_objects(scene: Scene, box: Array, solid: Array, left: int, top: int) -> None:
    """Mark the objects behind a pasted `box`, whose mask `solid` has its corner at (left, top)."""
    inside = share_inside(scene.objects.xyxy, box[None])[:, 0]
    for index in np.flatnonzero(inside > MAX_COVERED):
        x0, y0, x1, y1 = (scene.objects.xyxy[index] - (left, top, left, top)).astype(int).clip(0)
        if inside[index] * cv2.mean(solid[y0 : y1 + 1, x0 : x1 + 1])[0] / 255 > MAX_COVERED:
            scene.objects.data["ignored"][index] = True


def cast_shadow(scene: Scene, cutout: Array, matrix: Array, depth: float) -> None:
    """Darken the scene by the share `depth` under the cutout's outline, placed as `paste` does."""
    left, top, layer = _warped(cutout[::SHADOW_STEP, ::SHADOW_STEP], matrix, scene.pixels)
    if layer.size:
        target = scene.pixels[top : top + len(layer), left : left + layer.shape[1]]
        target[:] = _shaded(target, layer, depth)


def white_level(image: Array) -> Array:
    """Estimate the light's BGR colour (3,), as the mean of the palest sixteenth of the image."""
    step = max(len(image) // 16, 1)
    pixels = image[::step, ::step, :3].reshape(-1, 3)
    palest = np.argsort(pixels.min(1))[-max(len(pixels) // 16, 1) :]
    return np.asarray(pixels[palest].mean(0) + MIN_WHITE)


def _shaded(target: Array, layer: Array, depth: float) -> Array:
    """Return `target` multiplied by 1 - `depth` times the alpha of `layer`."""
    passed = cv2.transform(layer, np.array([[0, 0, 0, -depth, 255]] * 3))
    return cv2.multiply(target, passed, scale=1 / 255)


def _warped(cutout: Array, matrix: Array, pixels: Array) -> tuple[int, int, Array]:
    """Return the left and top of the part of the cutout that falls on `pixels`, and that part."""
    corners = matrix @ np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    left, top = (max(int(each), 0) for each in corners.min(1))
    right, bottom = np.minimum(corners.max(1) + 1, pixels.shape[1::-1]).astype(int).tolist()
    if right <= left or bottom <= top:
        return 0, 0, cutout[:0]
    pasted_height = np.hypot(*matrix[:, 1])
    while len(cutout) > MAX_SHRINK * pasted_height and min(cutout.shape[:2]) > MIN_CUTOUT_SIDE:
        half = (cutout.shape[1] // 2, len(cutout) // 2)
        cutout = cv2.resize(cutout, half)
    placed = matrix / (cutout.shape[1], len(cutout), 1) - [[0, 0, left], [0, 0, top]]
    return left, top, cv2.warpAffine(cutout, from_centres(placed), (right - left, bottom - top))
