"""The hand model's first network: where signing hands are, and the diver's pose."""

from pathlib import Path

import numpy as np

from dare_ros.signs.action import Prediction
from dare_ros.signs.crops import letterbox, normalise_contrast
from dare_ros.signs.manifest import LOCATOR_FILE, LocatorRecord
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.models.onnx_network import OnnxNetwork

STRIDE = 16
MAX_HANDS = 3
MIN_SCORE = 0.08
MIN_SHARE_OF_BEST = 0.25


class Locator:
    """The network gives each cell a score and a box, and then each scene label a probability."""

    def __init__(self, folder: Path, record: LocatorRecord) -> None:
        self._size, self._labels = (record.width, record.height), record.labels
        self._cells = record.width // STRIDE * (record.height // STRIDE)
        self._network = OnnxNetwork(folder / LOCATOR_FILE)
        self._network.expect(
            (record.height, record.width, 3), (5 * self._cells + len(record.labels),)
        )

    def __call__(self, picture: Array) -> tuple[Detections, Prediction]:
        """The hands in a BGR picture, best first, and the pose or `none` that it shows."""
        small, downscale = letterbox(picture, self._size)
        output = self._network(normalise_contrast(small)[None])[0]
        cells, scene = output[: 5 * self._cells].reshape(5, -1), output[5 * self._cells :]
        likely = cells[:, cells[0] >= max(MIN_SCORE, MIN_SHARE_OF_BEST * cells[0].max())]
        boxes = np.clip(likely[1:].T * downscale, 0, picture.shape[1::-1] * 2)
        is_inside = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 2 * downscale
        probabilities = dict(zip(self._labels, scene.tolist(), strict=True))
        label = self._labels[int(scene.argmax())]
        hands = _vote(likely[0, is_inside], boxes[is_inside])
        return hands, Prediction(label, probabilities[label], probabilities)


def _vote(scores: Array, boxes: Array) -> Detections:
    """One box a hand: the mean of the cells whose boxes centre inside the best one's."""
    found: list[list[float]] = []
    while len(scores) and len(found) < MAX_HANDS:
        best, centres = boxes[scores.argmax()], (boxes[:, :2] + boxes[:, 2:]) / 2
        is_same = ((centres >= best[:2]) & (centres <= best[2:])).all(1)
        weights = scores[is_same] ** 3
        found.append([*(weights @ boxes[is_same] / weights.sum()), scores.max()])
        scores, boxes = scores[~is_same], boxes[~is_same]
    rows = np.array(found, np.float32).reshape(-1, 5)
    return Detections(rows[:, :4], rows[:, 4], np.zeros(len(rows), int))
