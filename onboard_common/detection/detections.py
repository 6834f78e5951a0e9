"""The result of a detector on one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onboard_common.arrays import Array

# One box as a plain tuple: x_min, y_min, x_max, y_max, score, class id, and any further values.
# Detectors use these internally. On a handful of boxes, NumPy's calls cost as much as a network.
Row = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Detections:
    """N boxes as parallel arrays.

    `xyxy` is (N, 4) float32: x_min, y_min, x_max, y_max in pixels, with (0, 0) at the top left
    corner of the top left pixel. `score` (N,) runs from 0 to 1, `class_id` (N,) is integer, and
    each array in `data` has one row for each box.
    """

    xyxy: Array
    score: Array
    class_id: Array
    data: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = len(self.xyxy)
        columns = (self.score, self.class_id, *self.data.values())
        if self.xyxy.shape != (count, 4) or any(len(column) != count for column in columns):
            raise ValueError("Detections need boxes of shape (N, 4), and N of everything else")

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: int | slice | list[int] | Array) -> "Detections":
        """Select detections by a boolean mask, a list of indices, a slice or one index."""
        picked = [rows] if isinstance(rows, int | np.integer) else rows
        return Detections(
            self.xyxy[picked],
            self.score[picked],
            self.class_id[picked],
            {name: column[picked] for name, column in self.data.items()},
        )

    def of_class(self, class_id: int) -> "Detections":
        return self[self.class_id == class_id]

    def with_data(self, **columns: Array) -> "Detections":
        """Return the same detections with more arrays in `data`."""
        return Detections(self.xyxy, self.score, self.class_id, self.data | columns)

    @staticmethod
    def from_rows(rows: Sequence[Row], *names: str) -> "Detections":
        """Convert rows. Any integers after a row's class id go into `data`, under `names`."""
        table = np.array(rows, np.float32).reshape(-1, 6 + len(names))
        class_id, *columns = table[:, 5:].T.astype(np.intp)
        return Detections(
            table[:, :4], table[:, 4], class_id, dict(zip(names, columns, strict=True))
        )

    @staticmethod
    def concatenate(parts: Sequence["Detections"]) -> "Detections":
        """Join one or more Detections, which must all have the same keys in `data`."""
        return Detections(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.score for part in parts]),
            np.concatenate([part.class_id for part in parts]),
            {name: np.concatenate([part.data[name] for part in parts]) for name in parts[0].data},
        )
