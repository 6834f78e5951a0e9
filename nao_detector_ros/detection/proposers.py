"""The first stage, which finds a few rough boxes that may hold robots, balls or goal posts."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.manifest import ProposerSpec
from onboard_common.arrays import Array
from onboard_common.detection.boxes import nms_rows
from onboard_common.detection.detections import Row
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS, decode_heatmap
from onboard_common.models.onnx_network import OnnxNetwork

CELL = 8  # the side, in thumbnail pixels, of one cell of a proposer network's output

# A proposer takes a thumbnail (1, 3, height, width) and the frame's width and height. It returns
# rows of (x_min, y_min, x_max, y_max, score, class id) in the frame's pixels, best first.
Proposer = Callable[[Array, int, int], list[Row]]


class ScanlineProposer:
    """Proposes robots by the paper's scanlines, with no network."""

    MAX_IOU = 0.6  # boxes that overlap more are merged; high, since each group has several shapes

    def __init__(self, spec: ProposerSpec) -> None:
        from nao_detector_ros.detection.scanlines import scan  # imports numba, which is slow

        self._spec, self._scan = spec, scan

    def __call__(self, thumbnail: Array, width: int, height: int) -> list[Row]:
        boxes, scores = self._scan(thumbnail[0])
        boxes *= np.array([width / self._spec.width, height / self._spec.height] * 2, np.float32)
        pairs = zip(boxes.tolist(), scores.tolist(), strict=True)
        rows = [(*box, score, ROBOT) for box, score in pairs]
        return nms_rows(rows, 0.0, self.MAX_IOU, self._spec.max_proposals)


class NetworkProposer:
    """Proposes objects of the first `classes` classes with the heat-map network at `path`."""

    MAX_IOU = 0.45  # cells whose boxes overlap more vote on one proposal

    def __init__(self, spec: ProposerSpec, path: Path, classes: int) -> None:
        self._spec = spec
        self._network = OnnxNetwork(path)
        grid_shape = (CHANNELS_PER_CLASS * classes, spec.height // CELL, spec.width // CELL)
        self._network.expect((3, spec.height, spec.width), grid_shape)

    def __call__(self, thumbnail: Array, width: int, height: int) -> list[Row]:
        cells = decode_heatmap(self._network(thumbnail)[0], self._spec.min_score, width, height)
        return nms_rows(cells, 0.0, self.MAX_IOU, self._spec.max_proposals)


def load_proposer(spec: ProposerSpec, folder: Path, classes: int) -> Proposer:
    """Return the proposer of the model in `folder`, which has `classes` labels."""
    if spec.file is None:
        return ScanlineProposer(spec)
    return NetworkProposer(spec, folder / spec.file, classes)
