"""The markings of one frame. Image points are in pixels, and ground points in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onboard_common.arrays import Array

MarkKind = Literal["L", "T", "X", "penalty_mark"]
MARK_KINDS: tuple[MarkKind, ...] = ("L", "T", "X", "penalty_mark")


@dataclass
class Polyline:
    """The centre of a painted line, or the field's boundary."""

    points: Array  # (N, 2)
    score: float  # from 0 to 1
    ground: Array | None = None  # (N, 2), unless the pose is unknown or a point is out of range


@dataclass
class Mark:
    """A crossing of two lines, or a penalty mark."""

    kind: MarkKind
    point: tuple[float, float]
    score: float
    ground: tuple[float, float] | None = None


@dataclass
class Markings:
    """All markings of one frame."""

    lines: list[Polyline]
    # From the left border to the right one. It has y = 0 where the field fills the picture, and y
    # at the bottom in a column with no field. It is None if no field is in view.
    boundary: Polyline | None
    crossings: list[Mark]
    penalty_marks: list[Mark]

    @property
    def marks(self) -> list[Mark]:
        return [*self.crossings, *self.penalty_marks]

    def boundary_at(self, x: float) -> float | None:
        """Return the row at which the field begins in a column, or None without a field."""
        return float(np.interp(x, *self.boundary.points.T)) if self.boundary else None

    def outside(self, boxes: Sequence[Sequence[float]]) -> "Markings":
        """Return the markings without those that lie wholly in one of the boxes.

        A white limb or a ball's patch can look like paint, and real paint there is mostly hidden.
        """

        def is_outside(*points: Sequence[float]) -> bool:
            return not any(
                all(left <= x <= right and top <= y <= bottom for x, y in points)
                for left, top, right, bottom in boxes
            )

        return Markings(
            [line for line in self.lines if is_outside(*line.points[[0, -1]].tolist())],
            self.boundary,
            [mark for mark in self.crossings if is_outside(mark.point)],
            [mark for mark in self.penalty_marks if is_outside(mark.point)],
        )
