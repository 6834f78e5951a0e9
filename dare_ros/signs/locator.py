"""The reader of hand models of format 1, whose locator finds gloves and a pose but no divers."""

from pathlib import Path

import numpy as np

from dare_ros.divers.in_view import InView, RaisedHand
from dare_ros.signs.action import Prediction, Reading
from dare_ros.signs.crops import letterbox
from dare_ros.signs.hand_reader import HandReader
from dare_ros.signs.manifest import LOCATOR_FILE, DiverManifest, HandsRecord
from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.contrast import normalise_contrast
from onboard_common.images.frames import Frame
from onboard_common.models.onnx_network import OnnxNetwork

STRIDE = 16
MAX_HANDS = 3
MIN_SCORE = 0.08
MIN_SHARE_OF_BEST = 0.25


class LocatorReader:
    """The network gives each cell a score and a box, and then each scene label a probability."""

    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        record = manifest.locator
        assert record
        hands = HandsRecord(margin=1, paired=record.paired)
        self._hands = HandReader(folder, manifest, hands)
        self._size, self._labels = (record.width, record.height), record.labels
        self._cells = record.width // STRIDE * (record.height // STRIDE)
        self._network = OnnxNetwork(folder / LOCATOR_FILE)
        self._network.expect(
            (record.height, record.width, 3), (5 * self._cells + len(record.labels),)
        )

    def read(self, left: Frame, right: Frame | None, view: InView) -> list[Reading]:
        if left.is_grey():
            raise BadFrameError("the image is grey, and this model reads coloured gloves", "grey")
        first, second = left.bgr(), right.bgr() if right else None
        return [Reading(*self._hands.read(first, second, *self._locate(first)))]

    def _locate(self, picture: Array) -> tuple[list[RaisedHand], Prediction]:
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


def _vote(scores: Array, boxes: Array) -> list[RaisedHand]:
    """One box a hand: the mean of the cells whose boxes centre inside the best one's."""
    found: list[RaisedHand] = []
    while len(scores) and len(found) < MAX_HANDS:
        best, centres = boxes[scores.argmax()], (boxes[:, :2] + boxes[:, 2:]) / 2
        is_same = ((centres >= best[:2]) & (centres <= best[2:])).all(1)
        weights = scores[is_same] ** 3
        box = tuple((weights @ boxes[is_same] / weights.sum()).tolist())
        found.append(RaisedHand(box, float(scores.max())))
        scores, boxes = scores[~is_same], boxes[~is_same]
    return found
