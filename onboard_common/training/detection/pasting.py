"""Pasting cutouts into scenes. A cutout is BGRA uint8 whose colours are multiplied by its alpha."""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.training.detection.labels import share_inside
from onboard_common.training.detection.scenes import NO_TOKEN, Scene, from_centres

MAX_COVERED = 0.55


def as_cutout(pixels: Array, alpha: Array) -> Array:
    """From BGR pixels, and an alpha from 0 to 1."""
    return np.dstack([pixels * alpha[..., None], 255 * alpha]).clip(0, 255).astype(np.uint8)


def paste(scene: Scene, cutout: Array, matrix: Array, gains: Array, haze: float = 0.0) -> Array:
    """Blend it in, and return the box (4,) of what is in view, which may be empty.

    `matrix` (2, 3) takes fractions of the cutout to the scene's pixels. Its colours are multiplied
    by `gains` (3,) and lifted by the share `haze` of white. Objects that it hides become ignored.
    """
    left, top, layer = _warped(cutout, matrix, scene.pixels)
    if not layer.size:
        return np.zeros(4, np.float32)
    height, width = layer.shape[:2]
    target = scene.pixels[top : top + height, left : left + width]
    lit = cv2.transform(layer, np.column_stack([np.diag(gains * (1 - haze)), gains * haze]))
    target[:] = cv2.add(_shaded(target, layer, 1.0), lit)
    _, solid = cv2.threshold(cv2.extractChannel(layer, 3), 127, 255, cv2.THRESH_BINARY)
    x, y, width, height = cv2.boundingRect(solid)
    box = np.array([left + x, top + y, left + x + width, top + y + height], np.float32)
    inside = share_inside(scene.objects.xyxy, box[None])[:, 0]
    for index in np.flatnonzero(inside > MAX_COVERED):
        x0, y0, x1, y1 = (scene.objects.xyxy[index] - (left, top, left, top)).astype(int).clip(0)
        if inside[index] * cv2.mean(solid[y0 : y1 + 1, x0 : x1 + 1])[0] / 255 > MAX_COVERED:
            scene.objects.data["ignored"][index] = True
    x0, y0, x1, y1 = (box * len(scene.tokens) / len(scene.pixels) + 0.5).astype(int)
    scene.tokens[y0:y1, x0:x1] = NO_TOKEN
    return box


def cast_shadow(scene: Scene, cutout: Array, matrix: Array, depth: float) -> None:
    """Darken the scene by the share `depth` under the cutout's outline, placed as in `paste`."""
    left, top, layer = _warped(cutout[::8, ::8], matrix, scene.pixels)
    if layer.size:
        target = scene.pixels[top : top + len(layer), left : left + layer.shape[1]]
        target[:] = _shaded(target, layer, depth)


def white_level(image: Array) -> Array:
    """The colour (3,) of the palest places, which stands for the light."""
    step = max(len(image) // 16, 1)
    pixels = image[::step, ::step, :3].reshape(-1, 3)
    palest = np.argsort(pixels.min(1))[-max(len(pixels) // 16, 1) :]
    return np.asarray(pixels[palest].mean(0) + 10)


def _shaded(target: Array, layer: Array, depth: float) -> Array:
    passed = cv2.transform(layer, np.array([[0, 0, 0, -depth, 255]] * 3))
    return cv2.multiply(target, passed, scale=1 / 255)


def _warped(cutout: Array, matrix: Array, pixels: Array) -> tuple[int, int, Array]:
    """The part of the cutout that falls on `pixels`, and its left and top."""
    corners = matrix @ np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    left, top = (max(int(each), 0) for each in corners.min(1))
    right, bottom = np.minimum(corners.max(1) + 1, pixels.shape[1::-1]).astype(int).tolist()
    if right <= left or bottom <= top:
        return 0, 0, cutout[:0]
    while len(cutout) > 2.2 * np.hypot(*matrix[:, 1]) and min(cutout.shape[:2]) > 8:
        half = (cutout.shape[1] // 2, len(cutout) // 2)
        cutout = cv2.resize(cutout, half)
    placed = matrix / (cutout.shape[1], len(cutout), 1) - [[0, 0, left], [0, 0, top]]
    return left, top, cv2.warpAffine(cutout, from_centres(placed), (right - left, bottom - top))
