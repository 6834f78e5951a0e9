"""The hand model's first network: where signing hands are, and the diver's pose."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.signs.crops import Box, overview, stretch
from dare_ros.signs.manifest import LOCATOR_FILE, LocatorRecord
from onboard_common.arrays import Array
from onboard_common.models.onnx_network import OnnxNetwork

STRIDE = 16
MAX_CANDIDATES = 3
MIN_HEAT = 0.08
MIN_SHARE_OF_BEST = 0.25


@dataclass(frozen=True)
class Candidate:
    box: Box
    heat: float


class Locator:
    """The network gives each cell a heat and a box, and then each scene label a probability."""

    def __init__(self, folder: Path, record: LocatorRecord) -> None:
        self._size, self._labels = (record.width, record.height), record.labels
        self._cells = record.width // STRIDE * (record.height // STRIDE)
        self._network = OnnxNetwork(folder / LOCATOR_FILE)
        self._network.expect(
            (record.height, record.width, 3), (5 * self._cells + len(record.labels),)
        )

    def __call__(self, picture: Array) -> tuple[list[Candidate], str, float]:
        """Candidates, the hottest first, and the scene's label with its probability."""
        small, shrinkage = overview(picture, self._size)
        output = self._network(stretch(small)[None])[0]
        cells, chances = output[: 5 * self._cells].reshape(5, -1), output[5 * self._cells :]
        warm = cells[:, cells[0] >= max(MIN_HEAT, MIN_SHARE_OF_BEST * cells[0].max())]
        limits = picture.shape[1::-1] * 2
        boxes = np.clip(warm[1:].T * shrinkage, 0, limits)
        is_inside = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 2 * shrinkage
        candidates = _vote(warm[0, is_inside], boxes[is_inside])
        return candidates, self._labels[int(chances.argmax())], float(chances.max())


def _vote(heats: Array, boxes: Array) -> list[Candidate]:
    """Cells whose boxes centre on the hottest one's see the same hand, and are averaged."""
    found: list[Candidate] = []
    while len(heats) and len(found) < MAX_CANDIDATES:
        best, centres = boxes[heats.argmax()], (boxes[:, :2] + boxes[:, 2:]) / 2
        is_same = ((centres >= best[:2]) & (centres <= best[2:])).all(1)
        weights = heats[is_same] ** 3
        x0, y0, x1, y1 = (weights @ boxes[is_same] / weights.sum()).tolist()
        found.append(Candidate((x0, y0, x1, y1), float(heats.max())))
        heats, boxes = heats[~is_same], boxes[~is_same]
    return found
