"""Gives a rendered sprite its jersey, its trim and its light."""

from dataclasses import dataclass

import cv2
import numpy as np

from nao_detector_ros.detection.classes import JERSEYS, UNKNOWN
from nao_detector_ros.detection.verifier import NO_JERSEY
from nao_detector_ros.simulation.sprite import Part, Sprite
from onboard_common.arrays import Array
from onboard_common.training.detection.pasting import as_cutout

# How often each is worn, and its ranges of hue in degrees, saturation and value.
CLOTHS = {
    "red": (5, (-28, 8), (0.55, 0.95), (0.25, 0.9)),
    "blue": (3.5, (206, 238), (0.5, 1), (0.25, 0.9)),
    "cyan": (3, (176, 206), (0.4, 0.95), (0.55, 0.9)),
    "teal": (2.5, (150, 192), (0.5, 0.95), (0.15, 0.42)),
    "yellow": (4, (35, 62), (0.5, 0.95), (0.55, 1)),
    "black": (5.5, (0, 360), (0, 0.4), (0.04, 0.28)),
    "white": (0.7, (0, 360), (0, 0.05), (0.85, 1)),
    "green": (2, (100, 162), (0.5, 0.95), (0.2, 0.65)),
    "orange": (1.5, (14, 27), (0.75, 1), (0.8, 1)),
    "purple": (1.2, (262, 300), (0.45, 0.9), (0.3, 0.75)),
    "brown": (0.4, (18, 32), (0.6, 0.85), (0.3, 0.45)),
    "gray": (1, (0, 360), (0, 0.08), (0.4, 0.55)),
    "silver": (0, (0, 360), (0, 0.05), (0.55, 0.8)),
}
COUNTS_AS = {"cyan": "blue", "teal": "green"}
BARE_SHARE = 0.25
TRIMS = ("silver", "silver", "silver", "gray", "black", "black", "blue", "red", "orange")


@dataclass(frozen=True)
class RobotCutout:
    cutout: Array
    angle: float  # its height as a camera sees it, in radians
    torso: Array | None = None  # points (N, 2) of the jersey, in fractions of the cutout
    jersey: int = UNKNOWN
    fallen: int = UNKNOWN


def dress(sprite: Sprite, random: np.random.Generator) -> RobotCutout:
    shares = np.array([share for share, *_ in CLOTHS.values()])
    cloth = random.choice(list(CLOTHS), p=shares / shares.sum())
    jersey = JERSEYS.index(COUNTS_AS.get(cloth, cloth))
    albedos = np.zeros((len(Part), 3), np.float32)
    albedos[Part.SHELL] = 1
    albedos[Part.TRIM] = _cloth(random.choice(TRIMS), random)
    albedos[Part.JOINT] = random.uniform(0.2, 0.7)
    albedos[Part.LED] = _cloth(random.choice(["gray", "silver", "silver", "blue"]), random)
    albedos[Part.LED] *= random.uniform(1, 1.5)
    albedos[Part.HOLE] = 0.1
    albedos[Part.JERSEY] = _cloth(cloth, random)
    if random.random() < BARE_SHARE:
        jersey, albedos[Part.JERSEY] = NO_JERSEY, 1
    albedo, is_torso = albedos[sprite.parts], sprite.parts == Part.JERSEY
    torso = np.argwhere(is_torso)[:, ::-1]
    if jersey != NO_JERSEY and len(torso):
        albedo[is_torso] = _printed(albedo, is_torso, torso, random)[is_torso]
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


def _printed(albedo: Array, is_torso: Array, torso: Array, random: np.random.Generator) -> Array:
    """A copy with some of a number, piping, a stripe and sonar holes over the `torso`'s points."""
    printed, size = np.zeros(is_torso.shape, np.uint8), len(torso) ** 0.5
    number, piping, stripe, holes = random.random(4) < (0.7, 0.45, 0.25, 0.4)
    stroke = max(int(size * 0.05), 1)
    if number:
        x, y = (torso.mean(0) + size * random.normal((-0.2, 0.2), 0.15)).astype(int).tolist()
        scale = size * random.uniform(0.008, 0.026)
        cv2.putText(printed, str(random.integers(1, 12)), (x, y), 0, scale, (1,), stroke)
    if piping:
        printed[cv2.distanceTransform(is_torso.astype(np.uint8), cv2.DIST_L1, 3) <= stroke] = 1
    if stripe:
        start, end = torso[random.integers(len(torso), size=2)].tolist()
        cv2.line(printed, start, end, (1,), stroke)
    for centre in torso[random.integers(len(torso), size=4 * holes)].tolist():
        cv2.ellipse(printed, centre, (int(size * 0.08), int(size * 0.13)), 0, 0, 360, (2,), -1)
    result = albedo.copy()
    result[printed == 1] = _cloth(
        random.choice([*JERSEYS, *["white", "black", "yellow"] * 3]), random
    )
    result[printed == 2] *= random.uniform(0.2, 0.5)
    return result


def _light(sprite: Sprite, random: np.random.Generator) -> Array:
    """What a white robot would look like, (height, width, 3) with white near 255."""
    lamps = random.dirichlet([1.5, 1, 0.7]) * np.exp(random.normal(0, 0.05, (3, 3)))
    lit = cv2.transform(sprite.shading.astype(np.float32), lamps)
    lit = lit / (float(np.quantile(lit[::3, ::3], 0.97)) + 1)
    # The carpet tints the light from below, and less light reaches the legs.
    low = np.linspace(0, 1, len(lit), dtype=np.float32)[:, None, None]
    ambient = 1 - low * random.uniform(0, 0.5) * np.array([1.3, 0.8, 1.1], np.float32)
    share = random.uniform(0.2, 0.7)
    return np.asarray((share * ambient + (1 - share) * lit) * random.uniform(220, 290))
