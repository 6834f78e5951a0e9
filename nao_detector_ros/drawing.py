"""Pictures of what the detector saw."""

import math
from collections.abc import Sequence

from nao_detector_ros.detection.classes import CLASS_NAMES, ROBOT
from nao_detector_ros.observation import Observation, Sighting
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, GREEN, Colour, draw_box
from onboard_common.images.frames import Frame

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
ELLIPSE_90 = math.sqrt(-2 * math.log(0.1))  # standard deviations that hold 90% in two dimensions


def annotate(frame: Frame, observation: Observation) -> Array:
    picture = frame.bgr().copy()
    for each in observation.sightings:
        colour = JERSEY_COLOURS[each.jersey] if each.class_id == ROBOT else GREEN
        draw_box(picture, each.box, colour, caption(each))
    return picture


def caption(sighting: Sighting) -> str:
    """Such as `#3 0.91 blue fallen 2.4 m`, or `ball 0.88`."""
    words = (
        sighting.class_id != ROBOT and CLASS_NAMES[sighting.class_id],
        sighting.track_id and f"#{sighting.track_id}",
        f"{sighting.score:.2f}",
        sighting.jersey,
        sighting.fallen and "fallen",
        sighting.range and f"{sighting.range.mean:.1f} m",
    )
    return " ".join(word for word in words if isinstance(word, str))


def ellipse_of(covariance: Sequence[float]) -> tuple[float, float, float]:
    """The 90% ellipse of a row-major 2 x 2 covariance: its half-axes, and the first one's angle."""
    xx, xy, _, yy = map(float, covariance)
    middle, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    major, minor = (ELLIPSE_90 * math.sqrt(max(middle + gap, 0)) for gap in (half_gap, -half_gap))
    return major, minor, math.atan2(2 * xy, xx - yy) / 2
