"""The bi-channel CNN and its tree: a stereo pair in, a label out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.signs.crops import Box, cut, stretch, union, window_around
from dare_ros.signs.locator import Candidate, Locator
from dare_ros.signs.manifest import FEATURES_FILE, DiverManifest, head_file
from dare_ros.signs.tree import NONE, Tree
from dare_ros.signs.views import check_pair, prepare_views
from dare_ros.stereo.disparity import find_disparity
from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import Frame
from onboard_common.models.folder import load_manifest
from onboard_common.models.onnx_network import OnnxNetwork

DEFAULT_MODEL = Path(__file__).parents[1] / "models" / "default"
SURE_HEAT = 0.35  # below it, the whole frame casts doubt on what a crop seems to show
LIKELY, SURE = 0.5, 0.9
SAME_DIVER = 0.72  # of the nearest signer's disparity


@dataclass(frozen=True)
class Hand:
    """The signing hand, or both hands of a two-handed sign."""

    box: Box  # x0, y0, x1, y1 in pixels of the left image
    disparity: float | None  # left x minus right x; None if the right view gave no match


@dataclass(frozen=True)
class Action:
    label: str
    score: float  # the product of the probabilities down the tree
    accepted: bool
    hand: Hand | None = None

    def __str__(self) -> str:
        return f"{self.label} {self.score:.2f}{'' if self.accepted else ' (not accepted)'}"


@dataclass(frozen=True)
class _Reading:
    """What one candidate shows in the left view."""

    label: str
    score: float
    hand: Hand
    doubt: float
    features: Array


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


class Classifier:
    """Runs a model folder on the calling thread."""

    def __init__(self, folder: Path = DEFAULT_MODEL) -> None:
        self.manifest = load_manifest(folder, DiverManifest)
        architecture = self.manifest.architecture
        self._features = OnnxNetwork(folder / FEATURES_FILE)
        self._features.expect((architecture.input_size, architecture.input_size, 3))
        width = architecture.views * self._features.output_shape[0]
        self.heads = {}
        for node in self.manifest.tree.nodes():
            self.heads[node.name] = OnnxNetwork(folder / head_file(node))
            self.heads[node.name].expect((width,), (len(node.children),))
        self.locator = Locator(folder, self.manifest.locator) if self.manifest.locator else None
        self.paired = self.manifest.locator.paired if self.manifest.locator else ()

    def features(self, left: Frame, right: Frame | None) -> Array:
        """Of whole frames. Both views run as one batch, and their features are joined."""
        architecture = self.manifest.architecture
        views = prepare_views(left, right, architecture.views, architecture.input_size)
        return self._features(views).reshape(1, -1)

    def classify(self, left: Frame, right: Frame | None, threshold: float | None = None) -> Action:
        if self.locator:
            label, score, hand = self._find_and_read(self.locator, left, right)
        else:
            (label, score), hand = self._descend(self.features(left, right)), None
        least = self.manifest.threshold if threshold is None else threshold
        return Action(label, score, label != NONE and score >= least, hand)

    def _descend(self, features: Array) -> tuple[str, float]:
        """Only the heads on the chosen path run."""
        choice: Tree | str = self.manifest.tree
        score = 1.0
        while isinstance(choice, Tree):
            probabilities = self.heads[choice.name](features)[0]
            score *= float(probabilities.max())
            choice = choice.children[int(probabilities.argmax())]
        return choice, score

    def _crop_features(self, picture: Array, box: Box | Array) -> Array:
        crop = cut(picture, window_around(box), self.manifest.architecture.input_size)
        return self._features(stretch(crop)[None])

    def _read(self, candidate: Candidate, left: Array, right: Array | None) -> _Reading:
        features = self._crop_features(left, candidate.box)
        label, score = self._descend(np.tile(features, self.manifest.architecture.views))
        disparity = (
            None if right is None or label == NONE else find_disparity(left, right, candidate.box)
        )
        doubt = min(candidate.heat / SURE_HEAT, 1) ** 0.5
        return _Reading(label, score * doubt, Hand(candidate.box, disparity), doubt, features)

    def _find_and_read(
        self, locator: Locator, left: Frame, right: Frame | None
    ) -> tuple[str, float, Hand | None]:
        check_pair(left, right)
        if left.is_grey():
            raise BadFrameError("the image is grey, and this model reads coloured gloves", "grey")
        first, second = left.bgr(), right.bgr() if right else None
        candidates, scene, chance = locator(first)
        readings: list[_Reading] = []
        for candidate in candidates:
            is_settled = any(
                each.label not in (NONE, *self.paired) and each.score > SURE for each in readings
            )
            if not is_settled or candidate.heat >= SURE_HEAT:
                readings.append(self._read(candidate, first, second))
        signs = [reading for reading in readings if reading.label != NONE]
        if likely := [reading for reading in signs if reading.score >= LIKELY]:
            signs = _of_nearest_diver(likely)
        elif not signs or scene != NONE:
            return scene, chance, None
        best = max(signs, key=lambda reading: reading.score)
        label, score, hand = best.label, best.score, best.hand
        if second is not None and hand.disparity and self.manifest.architecture.views == 2:
            shifted = np.subtract(hand.box, (hand.disparity, 0) * 2)
            features = np.hstack([best.features, self._crop_features(second, shifted)])
            label, score = self._descend(features)
            score *= best.doubt
        if label == NONE:
            return scene, chance, None
        others = [reading for reading in signs if reading is not best]
        if label in self.paired:
            partners = [other.hand.box for other in readings if other.label == label]
            hand = Hand(union([hand.box, *partners]), hand.disparity)
            score *= 1 if len(partners) > 1 else LIKELY
        if _is_cut_off(hand.box, left.size):
            score *= LIKELY
        # Two hands of one diver that say different things say nothing sure.
        rival = max((other.score for other in others if other.label != label), default=0)
        return label, score * (1 - rival if rival >= LIKELY else 1), hand
