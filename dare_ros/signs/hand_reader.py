"""The default reader: a locator finds hands, and the CNN and its tree see their crops."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.signs.action import Hand, Prediction
from dare_ros.signs.crops import crop_window, normalise_contrast, union, window_around
from dare_ros.signs.locator import Locator
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from dare_ros.signs.tree_networks import TreeNetworks
from dare_ros.signs.views import check_pair
from dare_ros.stereo.disparity import find_disparity
from onboard_common.arrays import Array, Box
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import Frame

SURE_BOX_SCORE = 0.35  # below it, the whole frame casts doubt on what a crop seems to show
LIKELY, SURE = 0.5, 0.9
SAME_DIVER = 0.72  # of the nearest signer's disparity


@dataclass(frozen=True)
class _Reading:
    """What one located hand shows in the left view."""

    prediction: Prediction
    hand: Hand
    box_confidence: float  # from 0 to 1; the prediction is already scaled by it
    features: Array

    @property
    def label(self) -> str:
        return self.prediction.label

    @property
    def score(self) -> float:
        return self.prediction.score


def _is_cut_off(box: Box, size: tuple[int, int]) -> bool:
    """With its thumb out of the picture, `five` looks like a sure `four`."""
    x0, y0, x1, y1 = box
    return min(x0, y0, size[0] - x1, size[1] - y1) < 0.04 * max(x1 - x0, y1 - y0)


def _of_nearest_diver(readings: list[_Reading]) -> list[_Reading]:
    hands = [reading.hand for reading in readings]
    if all(hand.disparity for hand in hands):
        nearness = [hand.disparity or 0 for hand in hands]
    else:  # a hand near the camera may be out of the right view, but it is large
        nearness = [window[2] - window[0] for window in (window_around(h.box) for h in hands)]
    least = SAME_DIVER * max(nearness)
    return [reading for reading, near in zip(readings, nearness, strict=True) if near >= least]


def _without_sign(scene: Prediction, readings: list[_Reading]) -> Prediction:
    """The scene's label, with what faint probability of a sign the best-located hand leaves."""
    signs = dict(readings[0].prediction.probabilities) if readings else {}
    signs.pop(NONE, None)
    rest = scene.scaled(1 - sum(signs.values())).probabilities
    return Prediction(scene.label, scene.score, rest | signs)


class HandReader:
    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        assert manifest.locator
        self._architecture = manifest.architecture
        self._networks = TreeNetworks(folder, manifest)
        self._locator = Locator(folder, manifest.locator)
        self._paired = manifest.locator.paired

    def read(self, left: Frame, right: Frame | None) -> tuple[Prediction, Hand | None]:
        check_pair(left, right)
        if left.is_grey():
            raise BadFrameError("the image is grey, and this model reads coloured gloves", "grey")
        first, second = left.bgr(), right.bgr() if right else None
        located, scene = self._locator(first)
        readings: list[_Reading] = []
        for box, box_score in zip(located.xyxy.tolist(), located.score.tolist(), strict=True):
            is_settled = any(
                each.label not in (NONE, *self._paired) and each.score > SURE for each in readings
            )
            if not is_settled or box_score >= SURE_BOX_SCORE:
                readings.append(self._read_hand(tuple(box), box_score, first, second))
        signs = [reading for reading in readings if reading.label != NONE]
        if likely := [reading for reading in signs if reading.score >= LIKELY]:
            signs = _of_nearest_diver(likely)
        elif not signs or scene.label != NONE:
            return _without_sign(scene, readings), None
        best = max(signs, key=lambda reading: reading.score)
        prediction, hand = self._with_right_view(best, second), best.hand
        label = prediction.label
        if label == NONE:
            return _without_sign(scene, [best]), None
        factor = 1.0
        if label in self._paired:
            partners = [other.hand.box for other in readings if other.label == label]
            hand = Hand(union([hand.box, *partners]), hand.disparity)
            factor *= 1 if len(partners) > 1 else LIKELY
        if _is_cut_off(hand.box, left.size):
            factor *= LIKELY
        # Two hands of one diver that say different things say nothing sure.
        others = (other for other in signs if other is not best and other.label != label)
        rival = max((other.score for other in others), default=0)
        return prediction.scaled(factor * (1 - rival if rival >= LIKELY else 1)), hand

    def _crop_features(self, picture: Array, box: Box | Array) -> Array:
        hand = crop_window(picture, window_around(box), self._architecture.input_size)
        return self._networks.features(normalise_contrast(hand)[None])

    def _read_hand(self, box: Box, box_score: float, left: Array, right: Array | None) -> _Reading:
        features = self._crop_features(left, box)
        prediction = self._networks.predict(np.tile(features, self._architecture.views))
        disparity = (
            None if right is None or prediction.label == NONE else find_disparity(left, right, box)
        )
        confidence = min(box_score / SURE_BOX_SCORE, 1) ** 0.5
        return _Reading(prediction.scaled(confidence), Hand(box, disparity), confidence, features)

    def _with_right_view(self, reading: _Reading, right: Array | None) -> Prediction:
        hand = reading.hand
        if right is None or not hand.disparity or self._architecture.views != 2:
            return reading.prediction
        shifted = np.subtract(hand.box, (hand.disparity, 0) * 2)
        features = np.hstack([reading.features, self._crop_features(right, shifted)])
        return self._networks.predict(features).scaled(reading.box_confidence)
