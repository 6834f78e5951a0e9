"""Build bodies for the ray caster out of capsules and marks.

A capsule is a cylinder with round ends. A mark is a flat shape that is projected onto capsules like
a decal, such as the tape on a glove. Lengths are in metres, and colours are BGR from 0 to 1.

Both are stored as rows of floats, so that compiled code can read them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from onboard_common.arrays import Array

Vector = Array | Sequence[float]

# The first column of each field in a capsule's row. Points and colours take three columns.
START = 0
END = 3
RADIUS = 6
COLOUR = 7
GLOSS = 10  # the strength of its highlight
FIRST_MARK = 11  # the row of the first mark that is projected onto it
MARK_COUNT = 12
CAPSULE_COLUMNS = 13

# The first column of each field in a mark's row.
CENTRE = 0
ACROSS = 3  # from the centre to the middle of one side
ALONG = 6  # from the centre to the middle of an adjacent side
FACING = 9  # it appears only on surfaces that face this way
PAINT = 12  # its colour
SHAPE = 15
LINE = 16  # an outline's width, as a share of the half-axes; for lettering, the pattern's seed
MARK_COLUMNS = 17

# The shapes of a mark.
BAR = 0  # a filled rectangle
SQUARE = 1  # the outline of a rectangle
RING = 2  # the outline of an ellipse
LETTERING = 3  # a pattern of blocks that looks like print


def turn(x: float = 0, y: float = 0, z: float = 0) -> Array:
    """Return the matrix, shape (3, 3), that rotates by these degrees about x, then y, then z."""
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
    """Interpolate between two rotation matrices. `share` runs from 0 to 1."""
    axis: Array = cv2.Rodrigues(np.dot(second, first.T))[0]
    return np.asarray(cv2.Rodrigues(axis * share)[0] @ first)


def unit(vector: Vector) -> Array:
    """Scale a vector to length 1. The zero vector stays zero."""
    return np.asarray(np.divide(vector, math.hypot(*vector) + 1e-12))


@dataclass(frozen=True)
class Body:
    """A rigid object: capsules of shape (N, CAPSULE_COLUMNS), and marks (M, MARK_COLUMNS)."""

    capsules: Array
    marks: Array

    def moved(self, matrix: Array, offset: Vector = (0, 0, 0)) -> "Body":
        """Return a transformed copy. `matrix` may rotate, mirror and scale uniformly."""
        capsules, marks = self.capsules.copy(), self.marks.copy()
        ends = capsules[:, :RADIUS].reshape(-1, 3) @ matrix.T + offset
        capsules[:, :RADIUS] = ends.reshape(-1, RADIUS)
        capsules[:, RADIUS] *= math.hypot(*matrix[0])
        # A mark has a centre and three directions. Only the centre is moved by the offset.
        marks[:, :PAINT] = (marks[:, :PAINT].reshape(-1, 3) @ matrix.T).reshape(-1, PAINT)
        marks[:, :ACROSS] += offset
        return Body(capsules, marks)

    def box(self, focal: float, centre: Vector) -> Array:
        """Return the body's box (x_min, y_min, x_max, y_max) as a camera at the origin sees it.

        `focal` is the camera's focal length and `centre` its principal point, in pixels.
        """
        ends = self.capsules[:, :RADIUS].reshape(-1, 3)
        radii = np.repeat(self.capsules[:, RADIUS], 2)[:, None]
        scale = focal / np.maximum(ends[:, 2:], 0.05)
        low, high = (ends[:, :2] - radii) * scale, (ends[:, :2] + radii) * scale
        return np.concatenate([low.min(0) + centre, high.max(0) + centre])


def join(bodies: Sequence[Body]) -> Body:
    """Combine bodies into one. Their capsules keep their order."""
    capsules = np.concatenate([body.capsules for body in bodies])
    marks_before = np.cumsum([0, *(len(body.marks) for body in bodies[:-1])])
    capsules[:, FIRST_MARK] += np.repeat(marks_before, [len(body.capsules) for body in bodies])
    return Body(capsules, np.concatenate([body.marks for body in bodies]))


def spheres(centres: Array, radii: Array, colours: Array, gloss: float = 0) -> Body:
    """Return a body of N spheres, from centres (N, 3), radii (N,) and colours (N, 3)."""
    rest = np.tile((gloss, 0, 0), (len(centres), 1))
    return Body(
        np.column_stack([centres, centres, radii, colours, rest]), np.zeros((0, MARK_COLUMNS))
    )


class Builder:
    """Assembles a Body. Add marks first, and then the chain of capsules that carries them."""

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
        """Add a mark for the next chain with `marked=True`. The fields are explained above."""
        self._marks.append([*centre, *across, *along, *facing, *colour, shape, line])

    def chain(
        self,
        points: Sequence[Vector] | Array,
        radius: float,
        colour: Vector,
        gloss: float = 0,
        marked: bool = False,
    ) -> None:
        """Add a capsule from each point to the next. A single point makes a sphere."""
        ends = points.tolist() if isinstance(points, np.ndarray) else points
        count = len(self._marks) - self._first_mark if marked else 0
        rest = [radius, *colour, gloss, self._first_mark, count]
        for start, end in zip(ends, ends[1:] or ends, strict=False):
            self._capsules.append([*start, *end, *rest])
        self._first_mark += count

    def body(self) -> Body:
        return Body(
            np.array(self._capsules).reshape(-1, CAPSULE_COLUMNS),
            np.array(self._marks).reshape(-1, MARK_COLUMNS),
        )
