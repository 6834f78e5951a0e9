"""Random plans of a soccer field. Lengths are in metres, from the centre spot, with x along it."""

from dataclasses import dataclass

import cv2
import numpy as np

from nao_detector_ros.markings.found import MARK_KINDS
from onboard_common.arrays import Array

TEXELS = 160  # pixels of a plan's picture a metre
LINES, SPOTS, CARPET = range(3)  # the channels of that picture
_SHIFT = 4  # bits of OpenCV's subpixel coordinates


@dataclass(frozen=True)
class Layout:
    """One field, seen from above."""

    length: float  # between the goal lines
    width: float
    border: float  # of carpet outside the lines
    plan: Array  # uint8 (rows, columns, 3): the lines, the penalty marks and the carpet
    marks: Array  # (N, 3): x, y, and the index of the MarkKind

    @property
    def to_texels(self) -> Array:
        """The matrix (3, 3) from homogeneous metres to pixels of the plan."""
        rows, columns = self.plan.shape[:2]
        return np.array([[TEXELS, 0, (columns - 1) / 2], [0, TEXELS, (rows - 1) / 2], [0, 0, 1]])


def random_layout(random: np.random.Generator) -> Layout:
    """Draw a field like those of the league and of teams' labs, in any of their sizes."""
    length = random.uniform(5, 9.5)
    width, border = length * random.uniform(0.62, 0.72), random.uniform(0.3, 1.0)
    rows, columns = (round((side + 2 * border + 0.2) * TEXELS) for side in (width, length))
    planes = np.zeros((3, rows, columns), np.uint8)
    x, y, half_line = length / 2, width / 2, random.uniform(0.02, 0.032)
    marks = []

    def texels(*points: tuple[float, float]) -> Array:
        centred = np.array(points) * TEXELS + ((columns - 1) / 2, (rows - 1) / 2)
        return np.asarray(centred * 2**_SHIFT, np.int32)

    def bar(plane: int, x0: float, y0: float, x1: float, y1: float, rim: float = half_line) -> None:
        (left, right), (low, high) = sorted((x0, x1)), sorted((y0, y1))
        start, end = texels((left - rim, low - rim), (right + rim, high + rim)).tolist()
        cv2.rectangle(planes[plane], start, end, (255,), cv2.FILLED, cv2.LINE_8, _SHIFT)

    bar(CARPET, -x, -y, x, y, border)
    boxes = [(random.uniform(0.5, 0.7), random.uniform(1.0, 1.3))]  # each is a depth and half width
    if length > 7 and random.random() < 0.7:
        boxes.append((random.uniform(1.5, 1.8), random.uniform(1.7, 2.0)))
    spot, arm = x - random.uniform(1.0, 1.35), random.uniform(0, 0.06)
    for side in (-1, 1):
        bar(LINES, -x, side * y, x, side * y)
        bar(LINES, side * x, -y, side * x, y)
        marks += [(0, side * y, "T"), (x, side * y, "L"), (-x, side * y, "L")]
        for depth, half in boxes:
            bar(LINES, side * (x - depth), -half, side * (x - depth), half)
            for edge in (-half, half):
                bar(LINES, side * x, edge, side * (x - depth), edge)
                marks += [(side * x, edge, "T"), (side * (x - depth), edge, "L")]
        bar(SPOTS, side * spot - arm, 0, side * spot + arm, 0)
        bar(SPOTS, side * spot, -arm, side * spot, arm)
        marks.append((side * spot, 0, "penalty_mark"))
    bar(LINES, 0, -y, 0, y)
    bar(SPOTS, -arm, 0, arm, 0)
    radius, circle = random.uniform(0.55, 0.8), np.zeros_like(planes[LINES])
    for rim, level in ((half_line, 255), (-half_line, 0)):
        size = round((radius + rim) * TEXELS * 2**_SHIFT)
        cv2.circle(circle, texels((0, 0))[0].tolist(), size, (level,), -1, cv2.LINE_AA, _SHIFT)
    planes[LINES] |= circle
    marks += [(0, radius, "X"), (0, -radius, "X")]
    numbered = np.array([(*place, MARK_KINDS.index(kind)) for *place, kind in marks])
    return Layout(length, width, border, np.ascontiguousarray(planes.transpose(1, 2, 0)), numbered)
