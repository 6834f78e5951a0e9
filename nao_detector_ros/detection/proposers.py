"""The first stage: a few rough boxes that may hold robots."""

from pathlib import Path
from typing import Protocol

import numba
import numpy as np

from nao_detector_ros.detection.manifest import ProposerSpec
from nao_detector_ros.detection.scanlines import scan
from onboard_common.arrays import Array
from onboard_common.detection.boxes import nms
from onboard_common.models.onnx_network import OnnxNetwork

CELL = 8  # thumbnail pixels for each output of a proposer network
PRIOR_SIDE = 3.0  # in cells
MAX_LOG_SIDE = 4.0


class Proposer(Protocol):
    def __call__(self, thumbnail: Array, width: int, height: int) -> tuple[Array, Array]:
        """Boxes in the pixels of a `width` x `height` frame, and scores, best first."""


class ScanlineProposer:
    def __init__(self, spec: ProposerSpec) -> None:
        self._spec = spec

    def __call__(self, thumbnail: Array, width: int, height: int) -> tuple[Array, Array]:
        boxes, scores = scan(thumbnail[0])
        boxes *= np.array([width / self._spec.width, height / self._spec.height] * 2, np.float32)
        kept, boxes = nms(boxes, scores, 0.0, 0.6, self._spec.max_proposals)
        return boxes, scores[kept]


class NetworkProposer:
    def __init__(self, spec: ProposerSpec, path: Path) -> None:
        self._spec = spec
        self._network = OnnxNetwork(path)
        self._network.expect(
            (3, spec.height, spec.width), (5, spec.height // CELL, spec.width // CELL)
        )

    def __call__(self, thumbnail: Array, width: int, height: int) -> tuple[Array, Array]:
        spec = self._spec
        boxes, scores = _read_grid(self._network(thumbnail)[0], spec.min_score, width, height)
        kept, boxes = nms(boxes, scores, spec.min_score, 0.45, spec.max_proposals)
        return boxes, scores[kept]


def load_proposer(spec: ProposerSpec, folder: Path) -> Proposer:
    return NetworkProposer(spec, folder / spec.file) if spec.file else ScanlineProposer(spec)


@numba.njit("Tuple((float32[:, ::1], float32[::1]))(float32[:, :, ::1], f8, i8, i8)", cache=True)
def _read_grid(grid: Array, min_score: float, width: int, height: int) -> tuple[Array, Array]:
    """Each cell holds a logit, the offset to its robot's centre and that robot's log size."""
    _, rows, columns = grid.shape
    boxes = np.empty((rows * columns, 4), np.float32)
    scores = np.empty(rows * columns, np.float32)
    min_logit = np.log((min_score + 1e-9) / (1 - min_score + 1e-9))
    count = 0
    for row in range(rows):
        for column in range(columns):
            if grid[0, row, column] < min_logit:
                continue
            scores[count] = 1 / (1 + np.exp(-grid[0, row, column]))
            for axis, (cell, cells, pixels) in enumerate(
                ((column, columns, width), (row, rows, height))
            ):
                centre = cell + 0.5 + grid[1 + axis, row, column]
                half = PRIOR_SIDE * np.exp(min(grid[3 + axis, row, column], MAX_LOG_SIDE)) / 2
                boxes[count, axis] = min(max((centre - half) / cells, 0), 1) * pixels
                boxes[count, axis + 2] = min(max((centre + half) / cells, 0), 1) * pixels
            count += 1
    return boxes[:count], scores[:count]
