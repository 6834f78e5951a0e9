"""Read another detector's boxes from a `vision_msgs/Detection2DArray`."""

import math
from collections.abc import Mapping
from typing import Any

from onboard_common.arrays import Box
from onboard_common.detection.detections import Detections
from onboard_common.errors import BadFrameError
from onboard_common.geometry.camera import Size

MAX_BOXES = 256  # of more than this in one frame, those with the highest scores are used
MAX_IGNORED_CLASSES = 16  # how many are remembered for the diagnostics
MIN_BOX_SIDE = 1.0  # pixels; a box no longer than this must be in fractions of the image


class ExternalBoxReader:
    """Converts the messages of a detector that has its own names for the classes.

    `classes` maps each of our labels to that detector's class ids, separated by commas. Case is
    ignored. A label with no class id is one that the detector does not look for.

    Attributes:
        labels: Our label for each `class_id` of the returned detections.
        ignored: Class ids that arrived, and belong to no label.
    """

    def __init__(self, classes: Mapping[str, str]) -> None:
        self.labels: list[str] = []
        self.ignored: set[str] = set()
        self._class_ids: dict[str, int] = {}
        for label, text in classes.items():
            names = set(map(_normalised, text.split(","))) - {""}
            if repeated := names & self._class_ids.keys():
                raise ValueError(f"the class {min(repeated)} is listed twice")
            if names:
                self._class_ids |= dict.fromkeys(names, len(self.labels))
                self.labels.append(label)

    def read(self, message: Any, size: Size, min_score: float) -> Detections:
        """Return the boxes of known classes, clipped to an image of `size`, highest score first.

        Raises BadFrameError if such a box cannot be in that image. Leaving out only the box
        would report free space where there may be a robot.
        """
        rows = []
        for detection in message.detections:
            hypotheses = [result.hypothesis for result in detection.results]
            best = max(hypotheses, key=lambda hypothesis: hypothesis.score, default=None)
            if best is None or not 0 <= best.score <= 1:
                raise BadFrameError("a detection has no class with a score from 0 to 1")
            class_id = self._class_ids.get(_normalised(best.class_id))
            if class_id is None:
                if len(self.ignored) < MAX_IGNORED_CLASSES:
                    self.ignored.add(best.class_id)
            elif best.score >= min_score:
                rows.append((*_upright_box(detection.bbox, size), best.score, class_id))
        rows.sort(key=lambda row: row[4], reverse=True)
        return Detections.from_rows(rows[:MAX_BOXES])


def _normalised(class_id: str) -> str:
    return class_id.strip().casefold()


def _upright_box(bbox: Any, size: Size) -> Box:
    """Return the corners of the upright box around a BoundingBox2D, which may be rotated."""
    x, y, angle = bbox.center.position.x, bbox.center.position.y, bbox.center.theta
    width, height = size
    is_valid = (
        all(map(math.isfinite, (bbox.size_x, bbox.size_y, angle)))
        and min(bbox.size_x, bbox.size_y) > 0
        and max(bbox.size_x, bbox.size_y) > MIN_BOX_SIDE
        and 0 <= x <= width
        and 0 <= y <= height
    )
    if not is_valid:
        raise BadFrameError(
            f"a box of {bbox.size_x:.4g} x {bbox.size_y:.4g} at ({x:.4g}, {y:.4g}) is not in "
            f"pixels of a {width}x{height} image"
        )
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    half_width = (bbox.size_x * cos + bbox.size_y * sin) / 2
    half_height = (bbox.size_x * sin + bbox.size_y * cos) / 2
    return (
        max(x - half_width, 0),
        max(y - half_height, 0),
        min(x + half_width, width),
        min(y + half_height, height),
    )
