"""Bodies made of capsules, with flat marks projected onto them. Metres; colours are BGR, 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from onboard_common.arrays import Array

Vector = Array | Sequence[float]

# A capsule's row: both ends, radius, colour, gloss, and which marks it wears.
START, END, RADIUS, COLOUR, GLOSS, FIRST_MARK, MARK_COUNT = 0, 3, 6, 7, 10, 11, 12
# A mark's row: centre, two half-axes, the side it faces, colour, shape, and line width.
CENTRE, ACROSS, ALONG, FACING, PAINT, SHAPE, LINE = 0, 3, 6, 9, 12, 15, 16
BAR, SQUARE, RING, LETTERING = range(4)


def turn(x: float = 0, y: float = 0, z: float = 0) -> Array:
    """A rotation by degrees about x, then y, then z."""
    (sx, cx), (sy, cy), (sz, cz) = (
        (math.sin(math.radians(angle)), math.cos(math.radians(angle))) for angle in (x, y, z)
    )
    return np.array(
        [
            [cy * cz, sx * sy * cz - cx * sz, cx * sy * cz + sx * sz],
            [cy * sz, sx * sy * sz + cx * cz, cx * sy * sz - sx * cz],
            [-sy, sx * cy, cx * cy],
        ]
    )


def turn_between(first: Array, second: Array, share: float) -> Array:
    """The rotation that lies `share` of the way from one to the other."""
    axis: Array = cv2.Rodrigues(np.dot(second, first.T))[0]
    return np.asarray(cv2.Rodrigues(axis * share)[0] @ first)


def unit(vector: Vector) -> Array:
    return np.asarray(np.divide(vector, math.hypot(*vector) + 1e-12))


@dataclass(frozen=True)
class Body:
    capsules: Array
    marks: Array

    def moved(self, matrix: Array, offset: Vector = (0, 0, 0)) -> "Body":
        """`matrix` may rotate, mirror and scale evenly."""
        capsules, marks = self.capsules.copy(), self.marks.copy()
        capsules[:, :RADIUS] = (capsules[:, :RADIUS].reshape(-1, 3) @ matrix.T + offset).reshape(
            -1, RADIUS
        )
        capsules[:, RADIUS] *= math.hypot(*matrix[0])
        marks[:, :PAINT] = (marks[:, :PAINT].reshape(-1, 3) @ matrix.T).reshape(-1, PAINT)
        marks[:, :ACROSS] += offset
        return Body(capsules, marks)

    def box(self, focal: float, centre: Vector) -> Array:
        """x0, y0, x1, y1 in the picture of a camera at the origin."""
        ends = self.capsules[:, :RADIUS].reshape(-1, 3)
        radii = np.repeat(self.capsules[:, RADIUS], 2)[:, None]
        scale = focal / np.maximum(ends[:, 2:], 0.05)
        low, high = (ends[:, :2] - radii) * scale, (ends[:, :2] + radii) * scale
        return np.concatenate([low.min(0) + centre, high.max(0) + centre])


def join(bodies: Sequence[Body]) -> Body:
    capsules = np.concatenate([body.capsules for body in bodies])
    marks_before = np.cumsum([0, *(len(body.marks) for body in bodies[:-1])])
    capsules[:, FIRST_MARK] += np.repeat(marks_before, [len(body.capsules) for body in bodies])
    return Body(capsules, np.concatenate([body.marks for body in bodies]))


def spheres(centres: Array, radii: Array, colours: Array, gloss: float = 0) -> Body:
    rest = np.tile((gloss, 0, 0), (len(centres), 1))
    return Body(np.column_stack([centres, centres, radii, colours, rest]), np.zeros((0, LINE + 1)))


class Builder:
    def __init__(self) -> None:
        self._capsules: list[list[float]] = []
        self._marks: list[list[float]] = []
        self._first_mark = 0

    def mark(
        self,
        shape: int,
        centre: Vector,
        across: Vector,
        along: Vector,
        facing: Vector,
        colour: Vector,
        line: float = 1,
    ) -> None:
        """Worn by the capsules of the next `chain` that asks for marks."""
        self._marks.append([*centre, *across, *along, *facing, *colour, shape, line])

    def chain(
        self,
        points: Sequence[Vector] | Array,
        radius: float,
        colour: Vector,
        gloss: float = 0,
        marked: bool = False,
    ) -> None:
        """Capsules from point to point; one point makes a sphere."""
        ends = points.tolist() if isinstance(points, np.ndarray) else points
        count = len(self._marks) - self._first_mark if marked else 0
        rest = [radius, *colour, gloss, self._first_mark, count]
        for start, end in zip(ends, ends[1:] or ends, strict=False):
            self._capsules.append([*start, *end, *rest])
        self._first_mark += count

    def body(self) -> Body:
        return Body(
            np.array(self._capsules).reshape(-1, MARK_COUNT + 1),
            np.array(self._marks).reshape(-1, LINE + 1),
        )
