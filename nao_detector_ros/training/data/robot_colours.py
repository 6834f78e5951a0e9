"""Colour a rendered robot: give it a jersey, trim and light.

The renderer gives only shading and part labels, so one slow render yields many different robots.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from nao_detector_ros.detection.classes import JERSEYS, UNKNOWN
from nao_detector_ros.detection.verifier import NO_JERSEY
from nao_detector_ros.simulation.sprite import Part, Sprite
from onboard_common.arrays import Array
from onboard_common.training.detection.pasting import as_cutout

Range = tuple[float, float]


class Colour(NamedTuple):
    """A family of colours, and how often jerseys have it relative to the other families."""

    frequency: float
    hue: Range  # degrees
    saturation: Range
    value: Range


COLOURS = {
    "red": Colour(5, (-28, 8), (0.55, 0.95), (0.25, 0.9)),
    "blue": Colour(3.5, (206, 238), (0.5, 1), (0.25, 0.9)),
    "cyan": Colour(3, (176, 206), (0.4, 0.95), (0.55, 0.9)),
    "teal": Colour(2.5, (150, 192), (0.5, 0.95), (0.15, 0.42)),
    "yellow": Colour(4, (35, 62), (0.5, 0.95), (0.55, 1)),
    "black": Colour(5.5, (0, 360), (0, 0.4), (0.04, 0.28)),
    "white": Colour(2, (0, 360), (0, 0.05), (0.85, 1)),
    "green": Colour(2, (100, 162), (0.5, 0.95), (0.2, 0.65)),
    "orange": Colour(1.5, (14, 27), (0.75, 1), (0.8, 1)),
    "purple": Colour(1.2, (262, 300), (0.45, 0.9), (0.3, 0.75)),
    "brown": Colour(0.4, (18, 32), (0.6, 0.85), (0.3, 0.45)),
    "gray": Colour(1, (0, 360), (0, 0.08), (0.4, 0.55)),
    "silver": Colour(0, (0, 360), (0, 0.05), (0.55, 0.8)),
}
JERSEY_NAME_OF = {"cyan": "blue", "teal": "green"}  # for the families that are not in JERSEYS
# A colour is drawn from each of these lists, so one that is repeated is drawn more often.
TRIM_COLOURS = ("silver", "silver", "silver", "gray", "black", "black", "blue", "red", "orange")
LED_COLOURS = ("gray", "silver", "silver", "blue")
PRINT_COLOURS = (*JERSEYS, *("white", "black", "yellow") * 3)


@dataclass(frozen=True)
class ColouringSettings:
    """How rendered robots look. A pair is the range from which a value is drawn."""

    no_jersey_chance: float = 0.25
    # A jersey that covers less of the robot than this share is labelled as not in view.
    min_jersey_share: float = 0.04
    number_chance: float = 0.7
    piping_chance: float = 0.45
    stripe_chance: float = 0.25
    sonar_holes_chance: float = 0.4
    # Albedos: 0 is black and 1 is the white of the shell.
    joint_albedo: Range = (0.2, 0.7)
    hole_albedo: float = 0.1
    sonar_hole_shade: Range = (0.2, 0.5)  # multiplies the jersey's albedo
    led_gain: Range = (1.0, 1.5)
    lamp_tint: float = 0.05  # the standard deviation of each lamp's log gain in each channel
    ambient_share: Range = (0.2, 0.7)  # of the light; raising it flattens the shading
    leg_shade: Range = (0.0, 0.5)  # the share of the ambient light that is lost at the feet
    white_level: Range = (220.0, 290.0)  # out of 255, so that highlights may clip
    blur: Range = (0.5, 1.6)  # a Gaussian's standard deviation, in pixels
    max_blurred_angle: float = 0.5  # radians; a larger robot is pasted enlarged, and blurred least


SETTINGS = ColouringSettings()


@dataclass(frozen=True)
class RobotCutout:
    """A robot to paste, with its labels."""

    cutout: Array  # BGRA
    angle: float  # its height as the camera saw it, in radians
    torso: Array | None = None  # some points (N, 2) of the jersey, in fractions of the cutout
    jersey: int = UNKNOWN
    fallen: int = UNKNOWN


def colour_robot(sprite: Sprite, random: np.random.Generator) -> RobotCutout:
    """Return a rendered robot in random colours and light."""
    jersey, jersey_albedo = _choose_jersey(random)
    albedo = _part_albedos(jersey_albedo, random)[sprite.parts]
    is_torso = sprite.parts == Part.JERSEY
    torso = np.argwhere(is_torso)[:, ::-1]
    if jersey != NO_JERSEY and len(torso):
        _print_on_jersey(albedo, is_torso, torso, random)
    alpha = (sprite.parts != Part.NONE).astype(np.float32)
    cutout = as_cutout(np.minimum(albedo * _illumination(sprite, random), 255), alpha)
    if len(torso) < SETTINGS.min_jersey_share * alpha.sum():
        jersey = NO_JERSEY
    some_points = torso[:: len(torso) // 16 + 1] / alpha.shape[::-1]
    is_far = sprite.angle <= SETTINGS.max_blurred_angle
    blur = random.uniform(*SETTINGS.blur) if is_far else SETTINGS.blur[0]
    return RobotCutout(
        cv2.GaussianBlur(cutout, (0, 0), blur),
        sprite.angle,
        None if jersey == NO_JERSEY else some_points,
        jersey,
        fallen=int(sprite.posture == "lying"),
    )


def _choose_jersey(random: np.random.Generator) -> tuple[int, Array]:
    """Return a jersey's label, and its BGR albedo (3,)."""
    if random.random() < SETTINGS.no_jersey_chance:
        return NO_JERSEY, np.ones(3)
    frequencies = np.array([colour.frequency for colour in COLOURS.values()])
    name = random.choice(list(COLOURS), p=frequencies / frequencies.sum())
    return JERSEYS.index(JERSEY_NAME_OF.get(name, name)), _draw_albedo(name, random)


def _part_albedos(jersey_albedo: Array, random: np.random.Generator) -> Array:
    """Return a BGR albedo for each `Part`, as (parts, 3)."""
    albedos = np.zeros((len(Part), 3), np.float32)
    albedos[Part.SHELL] = 1
    albedos[Part.TRIM] = _draw_albedo(random.choice(TRIM_COLOURS), random)
    albedos[Part.JOINT] = random.uniform(*SETTINGS.joint_albedo)
    albedos[Part.LED] = _draw_albedo(random.choice(LED_COLOURS), random)
    albedos[Part.LED] *= random.uniform(*SETTINGS.led_gain)
    albedos[Part.HOLE] = SETTINGS.hole_albedo
    albedos[Part.JERSEY] = jersey_albedo
    return albedos


def _draw_albedo(name: str, random: np.random.Generator) -> Array:
    """Draw a BGR albedo (3,) from one family of COLOURS."""
    hue, saturation, value = (random.uniform(*bounds) for bounds in COLOURS[name][1:])
    hsv = np.array([[[hue % 360, saturation, value]]], np.float32)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0])


def _print_on_jersey(
    albedo: Array, is_torso: Array, torso: Array, random: np.random.Generator
) -> None:
    """Add some of a number, piping, a stripe and sonar holes to `albedo` (height, width, 3).

    `torso` (N, 2) lists the x and y of the pixels in the mask `is_torso`.
    """
    ink, holes = np.zeros((2, *is_torso.shape), np.uint8)
    size = len(torso) ** 0.5  # the side of a square of the jersey's area
    stroke = max(int(size * 0.05), 1)
    if random.random() < SETTINGS.number_chance:
        corner = (torso.mean(0) + size * random.normal((-0.2, 0.2), 0.15)).astype(int).tolist()
        number, scale = str(random.integers(1, 12)), size * random.uniform(0.008, 0.026)
        cv2.putText(ink, number, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (1,), stroke)
    if random.random() < SETTINGS.piping_chance:
        ink[cv2.distanceTransform(is_torso.astype(np.uint8), cv2.DIST_L1, 3) <= stroke] = 1
    if random.random() < SETTINGS.stripe_chance:
        start, end = torso[random.integers(len(torso), size=2)].tolist()
        cv2.line(ink, start, end, (1,), stroke)
    if random.random() < SETTINGS.sonar_holes_chance:
        half_axes = (int(size * 0.08), int(size * 0.13))
        for centre in torso[random.integers(len(torso), size=4)].tolist():
            cv2.ellipse(holes, centre, half_axes, 0, 0, 360, (1,), cv2.FILLED)
    albedo[is_torso & (ink > holes)] = _draw_albedo(random.choice(PRINT_COLOURS), random)
    albedo[is_torso & (holes > 0)] *= random.uniform(*SETTINGS.sonar_hole_shade)


def _illumination(sprite: Sprite, random: np.random.Generator) -> Array:
    """Return how an all-white robot would look, as BGR (height, width, 3) with white near 255."""
    # The sprite's three channels are its shading under three lamps, which are mixed here.
    lamps = random.dirichlet([1.5, 1, 0.7]) * np.exp(random.normal(0, SETTINGS.lamp_tint, (3, 3)))
    direct = cv2.transform(sprite.shading.astype(np.float32), lamps)
    direct = direct / (float(np.quantile(direct[::3, ::3], 0.97)) + 1)
    # Less light reaches the legs, and the carpet tints it green.
    lowness = np.linspace(0, 1, len(direct), dtype=np.float32)[:, None, None]
    loss = random.uniform(*SETTINGS.leg_shade) * np.array([1.3, 0.8, 1.1], np.float32)
    share = random.uniform(*SETTINGS.ambient_share)
    light = share * (1 - lowness * loss) + (1 - share) * direct
    return np.asarray(light * random.uniform(*SETTINGS.white_level))
