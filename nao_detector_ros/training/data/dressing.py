"""Gives a rendered sprite its jersey, its trim and its light."""

from dataclasses import dataclass

import cv2
import numpy as np

from nao_detector_ros.detection.classes import JERSEYS, UNKNOWN
from nao_detector_ros.detection.verifier import NO_JERSEY
from nao_detector_ros.simulation.nao_mesh import Part
from nao_detector_ros.simulation.sprites import Sprite
from onboard_common.arrays import Array
from onboard_common.training.detection.pasting import as_cutout

# How often each is worn, and its ranges of hue in degrees, saturation and value.
CLOTHS = {
    "red": (5, (-25, 8), (0.6, 0.95), (0.3, 0.9)),
    "blue": (5, (182, 235), (0.5, 1), (0.25, 0.9)),
    "yellow": (4, (37, 62), (0.5, 0.95), (0.65, 1)),
    "black": (4, (0, 360), (0, 0.3), (0.04, 0.2)),
    "white": (1, (0, 360), (0, 0.05), (0.85, 1)),
    "green": (3, (95, 168), (0.5, 0.95), (0.25, 0.75)),
    "orange": (2, (15, 29), (0.75, 1), (0.8, 1)),
    "purple": (1.5, (262, 305), (0.45, 0.9), (0.3, 0.75)),
    "brown": (1, (18, 32), (0.5, 0.8), (0.22, 0.4)),
    "gray": (1.5, (0, 360), (0, 0.08), (0.33, 0.5)),
}
BARE_SHARE = 0.25
TRIMS = ("gray", "gray", "gray", "black", "blue", "blue", "red", "orange")


@dataclass(frozen=True)
class RobotCutout:
    cutout: Array
    angle: float  # its height as a camera sees it, in radians
    torso: Array | None = None  # points (N, 2) of the jersey, in fractions of the cutout
    jersey: int = UNKNOWN
    fallen: int = UNKNOWN


def dress(sprite: Sprite, random: np.random.Generator) -> RobotCutout:
    shares = np.array([CLOTHS[name][0] for name in JERSEYS])
    jersey = int(random.choice(len(JERSEYS), p=shares / shares.sum()))
    albedos = np.zeros((len(Part), 3), np.float32)
    albedos[Part.SHELL] = 1
    albedos[Part.TRIM] = _cloth(random.choice(TRIMS), random) * random.uniform(0.7, 1.3)
    albedos[Part.JOINT] = random.uniform(0.15, 0.6)
    albedos[Part.LED] = _cloth(random.choice(["gray", "white", "blue"]), random)
    albedos[Part.HOLE] = 0.1
    albedos[Part.JERSEY] = _cloth(JERSEYS[jersey], random)
    if random.random() < BARE_SHARE:
        jersey, albedos[Part.JERSEY] = NO_JERSEY, 1
    albedo, is_torso = albedos[sprite.parts], sprite.parts == Part.JERSEY
    torso = np.argwhere(is_torso)[:, ::-1]
    if jersey != NO_JERSEY and len(torso):
        albedo[is_torso] = _printed(albedo, torso, random)[is_torso]
    alpha = (sprite.parts != Part.NONE).astype(np.float32)
    cutout = as_cutout(np.minimum(albedo * _light(sprite, random), 255), alpha)
    if len(torso) < 0.04 * alpha.sum():
        jersey = NO_JERSEY
    return RobotCutout(
        cv2.GaussianBlur(cutout, (0, 0), random.uniform(0.5, 1.6)),
        sprite.angle,
        torso[:: len(torso) // 16 + 1] / alpha.shape[::-1] if jersey != NO_JERSEY else None,
        jersey,
        int(sprite.posture == "lying"),
    )


def _cloth(name: str, random: np.random.Generator) -> Array:
    hue, saturation, value = (random.uniform(*bounds) for bounds in CLOTHS[name][1:])
    hsv = np.array([[[hue % 360, saturation, value]]], np.float32)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0])


def _printed(albedo: Array, torso: Array, random: np.random.Generator) -> Array:
    """A copy with a number, and perhaps a stripe or a logo, over the points of `torso`."""
    printed, size = np.zeros(albedo.shape[:2], np.uint8), len(torso) ** 0.5
    x, y = (torso.mean(0) + size * (random.normal(0, 0.15, 2) + np.array([-0.2, 0.2]))).astype(int)
    scale, stroke = size * random.uniform(0.008, 0.028), max(int(size * 0.06), 1)
    cv2.putText(printed, str(random.integers(1, 12)), (x, y), 0, scale, (1,), stroke)
    for _ in range(random.integers(3)):
        start, end = torso[random.integers(len(torso), size=2)].tolist()
        cv2.line(printed, start, end, (2,), stroke)
    inks = (random.choice(["white", "white", "black"]), random.choice([*JERSEYS, *["white"] * 5]))
    result = albedo.copy()
    for number, ink in enumerate(inks, 1):
        result[printed == number] = _cloth(ink, random)
    return result


def _light(sprite: Sprite, random: np.random.Generator) -> Array:
    """What a white robot would look like, (height, width, 3) with white near 255."""
    lamps = random.dirichlet([1.5, 1, 0.7]) * np.exp(random.normal(0, 0.05, (3, 3)))
    lit = cv2.transform(sprite.shading.astype(np.float32), lamps)
    lit /= np.quantile(lit[::3, ::3], 0.97) + 1
    # The carpet tints the light from below, and less light reaches the legs.
    low = np.linspace(0, 1, len(lit), dtype=np.float32)[:, None, None]
    ambient = 1 - low * random.uniform(0, 0.5) * np.array([1.3, 0.8, 1.1], np.float32)
    share = random.uniform(0.2, 0.7)
    return np.asarray((share * ambient + (1 - share) * lit) * random.uniform(220, 290))
