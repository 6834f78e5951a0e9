"""Three robots on a field, seen from a fourth. No model is trained on it."""

import math
from functools import cache

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.simulation.raycast import Floor, Light, draw
from onboard_common.simulation.shapes import RING, Body, Builder, join, turn, unit

WIDTH, HEIGHT, FOCAL = 640, 480, 560.0
EYE_HEIGHT, EYE_PITCH = 0.47, 14
TEXELS = 100  # a metre
WHITE, GREY, DARK = (0.95, 0.95, 0.95), (0.5, 0.5, 0.5), (0.1, 0.1, 0.1)
RED, BLUE = (0.12, 0.12, 0.75), (0.7, 0.3, 0.1)
# Each robot circles a point: its x and distance, the circle's radius, the phase and the jersey.
_WALKS = ((-0.55, 1.7, 0.15, 0.0, RED), (0.75, 2.3, 0.25, 2.0, BLUE), (0.0, 2.9, 0.2, 4.0, RED))
_LIGHT = Light(np.full(3, 250.0), unit((-0.3, -1, -0.8)), 0.5, np.zeros(3), 0)


def _robot(jersey: tuple[float, float, float], stride: float) -> Body:
    """Standing at the origin, with y up, facing z."""
    parts = Builder()
    for side in (-1, 1):
        parts.mark(RING, (side * 0.027, 0.52, 0), (0.009, 0, 0), (0, 0.009, 0), (0, 0, 1), DARK)
    parts.chain([(-0.012, 0.515, 0), (0.012, 0.515, 0)], 0.055, WHITE, 0.2, marked=True)
    parts.chain([(-0.045, 0.515, 0), (0.045, 0.515, 0)], 0.03, GREY)
    parts.chain([(0, 0.54, -0.01)], 0.036, GREY)
    parts.chain([(0, 0.47, 0), (0, 0.25, 0)], 0.025, GREY)
    parts.chain([(0, 0.33, 0), (-0.022, 0.39, 0), (0.022, 0.39, 0), (0, 0.33, 0)], 0.055, jersey)
    parts.chain([(0, 0.27, 0.005)], 0.042, WHITE)
    for side in (-1, 1):
        step = 0.035 * side * stride
        shoulder, elbow = (side * 0.1, 0.415, 0), (side * 0.122, 0.32, -step)
        hand = (side * 0.115, 0.23, 0.02 - step)
        parts.chain([shoulder], 0.036, GREY)
        parts.chain([shoulder, elbow, hand], 0.025, WHITE, 0.2)
        parts.chain([elbow], 0.027, GREY)
        parts.chain([(side * 0.113, 0.205, 0.025 - step)], 0.018, GREY)
        hip, knee = (side * 0.052, 0.23, 0), (side * 0.052, 0.145, 0.04 + step / 2)
        ankle = (side * 0.052, 0.06, step)
        parts.chain([hip, knee, ankle], 0.039, WHITE, 0.2)
        for joint in (hip, knee, ankle):
            parts.chain(
                [np.add(joint, (-0.02, 0, 0.008)), np.add(joint, (0.02, 0, 0.008))], 0.028, GREY
            )
        for edge in (-0.02, 0.02):
            x = side * 0.055 + edge
            parts.chain([(x, 0.022, step - 0.03), (x, 0.022, step + 0.07)], 0.024, WHITE, 0.2)
    return parts.body()


@cache
def _carpet() -> Array:
    carpet = np.full((12 * TEXELS, 12 * TEXELS, 3), (95, 95, 100), np.uint8)
    carpet[:560, 230:970] = (55, 135, 50)
    paint = (235, 235, 235)
    cv2.rectangle(carpet, (300, -10), (900, 490), paint, 5)
    cv2.line(carpet, (300, 200), (900, 200), paint, 5)
    cv2.circle(carpet, (600, 200), 75, paint, 5)
    pile = np.random.default_rng(0).normal(1, 0.03, (*carpet.shape[:2], 1))
    return np.asarray(carpet * pile, np.float32)


def match_frame(time: float) -> tuple[Array, Array]:
    """BGR bytes, and the robots' true boxes."""
    pitch = turn(x=EYE_PITCH + 0.5 * math.sin(4 * time))
    robots = []
    for x, z, radius, phase, jersey in _WALKS:
        angle = phase + 0.3 * time
        place = (x + radius * math.sin(angle), EYE_HEIGHT, z + radius * math.cos(angle))
        matrix = pitch @ np.diag([1, -1, -1]) @ turn(y=40 * math.sin(angle))
        robots.append(_robot(jersey, math.sin(6 * time + phase)).moved(matrix, pitch @ place))
    picture: Array = np.full((2 * HEIGHT, 2 * WIDTH, 3), 150, np.float32)
    floor = Floor(pitch[:, 1], EYE_HEIGHT, _carpet(), TEXELS, (6.0 * TEXELS, 0.0))
    barrier = Builder()
    barrier.chain([(-9, 0.3, 6.2), (9, 0.3, 6.2)], 0.35, (0.45, 0.3, 0.2))
    draw(
        picture,
        join([*robots, barrier.body().moved(pitch)]),
        _LIGHT,
        floor,
        2 * FOCAL,
        (WIDTH, HEIGHT),
    )
    picture = cv2.resize(cv2.GaussianBlur(picture, (0, 0), 1.2), (WIDTH, HEIGHT))
    boxes = [robot.box(FOCAL, (WIDTH / 2, HEIGHT / 2)) for robot in robots]
    return cv2.convertScaleAbs(picture), np.array(boxes)
