"""Colours, captions and shapes for showing detections: on frames, in overlays and in RViz."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from nao_detector_ros.markings.found import Mark as FieldMark
from nao_detector_ros.markings.found import Markings
from nao_detector_ros.observation import DetectedObject, Observation
from nao_detector_ros.results import JERSEY_CODES, decode
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, GREEN, Colour, Mark, draw_box, draw_text
from onboard_common.images.frames import Frame

# In BGR. None is a robot whose jersey is unknown.
JERSEY_COLOURS: dict[str | None, Colour] = {
    None: AMBER,
    "red": (60, 60, 255),
    "blue": (255, 130, 40),
    "yellow": (0, 255, 255),
    "black": (90, 90, 90),
    "white": (255, 255, 255),
    "green": (40, 200, 40),
    "orange": (0, 120, 255),
    "purple": (220, 70, 170),
    "brown": (50, 90, 150),
    "gray": (170, 170, 170),
}
BALL_COLOUR = (255, 120, 255)  # pink, which no jersey is
LINE_COLOUR = (255, 90, 0)
BOUNDARY_COLOUR = (255, 255, 0)
MARK_COLOUR = (0, 255, 255)
UNSEEN_AFTER = 0.5  # seconds, after which a tracked robot or ball is drawn as unseen
# The Mahalanobis distance within which 90% of a two-dimensional Gaussian lies.
ELLIPSE_90 = math.sqrt(-2 * math.log(0.1))


def jersey_colour(code: int) -> Colour:
    """Return the colour for one of the jersey constants of RobotBox.msg."""
    return JERSEY_COLOURS[decode(JERSEY_CODES, code)]


def caption(detected: DetectedObject, with_id: bool = True) -> str:
    """Describe an object in a few words, such as `#3 0.91 blue fallen 2.4 m` or `ball 0.88`."""
    words = [] if detected.is_robot else [detected.label]
    if with_id and detected.track_id:
        words.append(f"#{detected.track_id}")
    words.append(f"{detected.score:.2f}")
    if detected.jersey:
        words.append(detected.jersey)
    if detected.fallen:
        words.append("fallen")
    if detected.range:
        words.append(f"{detected.range.mean:.1f} m")
    return " ".join(words)


def marks(observation: Observation) -> list[Mark]:
    """Return each object's box with its caption. A robot's box has its jersey's colour."""
    return [
        Mark(each.box, JERSEY_COLOURS[each.jersey] if each.is_robot else GREEN, caption(each))
        for each in observation.objects
    ]


def annotate(frame: Frame, observation: Observation) -> Array:
    """Return a BGR copy of the frame with the markings and the boxes drawn on it."""
    picture = frame.bgr().copy()
    if observation.markings:
        _draw_markings(picture, observation.markings)
    for mark in marks(observation):
        draw_box(picture, mark.box, mark.colour, mark.text)
    return picture


def mark_letter(mark: FieldMark) -> str:
    """Return L, T or X for a crossing, and P for a penalty mark."""
    return mark.kind[0].upper()


def _draw_markings(picture: Array, markings: Markings) -> None:
    boundaries = [markings.boundary] if markings.boundary else []
    for lines, colour in ((markings.lines, LINE_COLOUR), (boundaries, BOUNDARY_COLOUR)):
        outlines = [each.points.astype(np.int32) for each in lines]
        cv2.polylines(picture, outlines, False, colour, 2, cv2.LINE_AA)
    for mark in markings.marks:
        x, y = map(int, mark.point)
        cv2.circle(picture, (x, y), 4, MARK_COLOUR, cv2.FILLED, cv2.LINE_AA)
        draw_text(picture, mark_letter(mark), x + 6, y - 6, MARK_COLOUR)


def ellipse_of(covariance: Sequence[float]) -> tuple[float, float, float]:
    """Return the ellipse that holds 90% of a Gaussian with this covariance (xx, xy, yx, yy).

    The result is its major and minor half-axes, and the major axis's angle from x in radians.
    """
    xx, xy, _, yy = map(float, covariance)
    mean_eigenvalue, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    major = ELLIPSE_90 * math.sqrt(max(mean_eigenvalue + half_gap, 0))
    minor = ELLIPSE_90 * math.sqrt(max(mean_eigenvalue - half_gap, 0))
    return major, minor, math.atan2(2 * xy, xx - yy) / 2
