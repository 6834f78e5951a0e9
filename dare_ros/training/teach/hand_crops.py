"""Find the signing hand in each sample, and cut a wide crop around it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dare_ros.divers.boxes import overlap_of, size_of
from dare_ros.divers.findings import InView, RaisedHand
from dare_ros.divers.hand_assignment import Signer, signers
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.close_ups import close_up_of
from dare_ros.signs.crops import crop_upright, window_around
from dare_ros.signs.hand_features import HandFeatures
from dare_ros.signs.models import SCUBA_MODEL, load_model
from dare_ros.signs.tree import NONE, POSES
from dare_ros.signs.tree_networks import TreeNetworks
from dare_ros.training.calibration import evenly_spaced
from dare_ros.training.data.samples import Sample
from dare_ros.training.hand.examples import WIDE_CROP_FACTOR
from dare_ros.training.hand.labelled_scenes import regions
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.progress import track


@dataclass(frozen=True)
class HandSearchSettings:
    """How the signing hand is told from the idle one, and from false detections."""

    # Samples used of each class; more are near-duplicates. Raising it is slower.
    max_samples: int = 120
    # The probability of a hand that a detected box needs. Raising it drops more hands and faces.
    min_presence: float = 0.6
    # The factor on the score of a hand that may be idle. Raising it picks such hands more often.
    idle_score_factor: float = 0.5
    # The quantile of a sign's heights that counts as its usual one. Raising it sets that higher.
    usual_height_quantile: float = 0.6
    # Head sizes below the usual height from which a hand may be idle. Raising it keeps lower hands.
    idle_depth: float = 0.9
    # The overlap from which a given box counts as detected. Raising it warns more.
    min_overlap: float = 0.3


SETTINGS = HandSearchSettings()


@dataclass(frozen=True)
class HandCrop:
    """One hand of one sample, cut out to be learnt from."""

    sample: Sample
    label: str  # the sample's label, or `none` for its idle hand
    picture: Array  # a wide crop in BGR, turned upright
    is_detected: bool = True  # False for a box of the data's that the detector missed


class FoundHands(NamedTuple):
    """The hands of one sample."""

    labelled: list[RaisedHand]  # from the data's own boxes
    heights: dict[RaisedHand, float]  # the detected ones, as `signers_hands` gives them
    pictures: dict[RaisedHand, Array]  # the wide crop of each of both kinds


def signers_hands(view: InView, is_known: Callable[[RaisedHand], bool]) -> dict[RaisedHand, float]:
    """Return the hands of the diver who most likely signs, with the likeliest hand first.

    Each hand comes with its height above the head in head sizes, or NaN if no head was found.
    `is_known` says whether the starting model already reads a hand as the sample's sign.
    """

    def hand_priority(hand: RaisedHand) -> tuple[bool, float]:
        return is_known(hand), hand.score * (SETTINGS.idle_score_factor if hand.may_be_idle else 1)

    def signer_priority(signer: Signer) -> tuple[bool, bool, float]:
        diver, hands = signer.diver, signer.hands
        nearness = diver.score * size_of(diver.box) if diver else 0
        return any(map(is_known, hands)), any(hand.is_plain for hand in hands), nearness

    signer = max(signers(view), key=signer_priority, default=Signer(None, ()))
    head = signer.diver and signer.diver.head

    def height(hand: RaisedHand) -> float:
        if not head:
            return np.nan
        return float(np.subtract(centre_of(hand.box), centre_of(head)) @ hand.up) / size_of(head)

    return {hand: height(hand) for hand in sorted(signer.hands, key=hand_priority, reverse=True)}


class _HandModel:
    """The networks of the hand model in a folder that read one crop."""

    def __init__(self, folder: Path) -> None:
        manifest = load_model(folder).manifest
        assert manifest.hands
        self.side, self.margin = manifest.architecture.input_size, manifest.hands.margin
        self.networks = TreeNetworks(folder, manifest)
        self.features = HandFeatures(self.networks.features, self.side, folder, manifest.hands)

    def look_at(self, picture: Array, hand: RaisedHand) -> tuple[RaisedHand, Array]:
        """Return the hand with the box from which the node would read it, and its features."""
        return self.features.centred(picture, hand, self.features.of(picture, hand))


class HandFinder:
    """Finds and crops hands as the model in the folder `start` would.

    The shipped `scuba` says which boxes hold a hand at all, since it knows hands in any glove.
    """

    def __init__(self, start: Path) -> None:
        self._classifier = Classifier(start)
        self._start = _HandModel(start)
        self._judge = _HandModel(SCUBA_MODEL)

    def find(self, sample: Sample) -> FoundHands:
        """Return the labelled and the detected hands in the sample's left view."""
        frame = sample.left.read()
        picture = frame.bgr()
        look_at = cache(partial(self._start.look_at, picture))

        def is_known(hand: RaisedHand) -> bool:
            label = self._start.networks.predict(look_at(hand)[1]).label
            return sample.label != NONE and label == sample.label

        def is_hand(hand: RaisedHand) -> bool:
            presence = self._judge.features.presence(self._judge.look_at(picture, hand)[1])
            return (presence or 0) >= SETTINGS.min_presence or is_known(hand)

        heights = dict.fromkeys(close_up_of(picture), np.nan)
        if not heights:
            view = self._classifier.find(frame, any_hand=True)
            view = replace(view, raised=list(filter(is_hand, view.raised)))
            heights = signers_hands(view, is_known)
        labelled = [_labelled_hand(box, list(heights)) for box in regions(sample.hands[0])]
        pictures = {
            hand: self._wide_crop(picture, look_at(hand)[0]) for hand in [*labelled, *heights]
        }
        return FoundHands(labelled, heights, pictures)

    def _wide_crop(self, picture: Array, hand: RaisedHand) -> Array:
        window = window_around(hand.box, WIDE_CROP_FACTOR * self._start.margin)
        return crop_upright(picture, window, round(WIDE_CROP_FACTOR * self._start.side), hand.roll)


def samples_by_label(samples: list[Sample]) -> dict[str, list[Sample]]:
    """Return the samples that teaching looks at. Poses come from the body, so they are left out."""
    by_label = defaultdict(list)
    for sample in samples:
        if sample.label not in POSES:
            by_label[sample.label].append(sample)
    return {label: evenly_spaced(each, SETTINGS.max_samples) for label, each in by_label.items()}


def find_hand_crops(samples: dict[str, list[Sample]], finder: HandFinder) -> list[HandCrop]:
    """Return the crops to learn from, by label. The data's own boxes are used where it has them."""
    crops = [crop for label in samples for crop in _crops_of_label(label, samples[label], finder)]
    labels = [*samples, NONE]
    return sorted(crops, key=lambda crop: labels.index(crop.label))


def _crops_of_label(label: str, samples: list[Sample], finder: HandFinder) -> list[HandCrop]:
    """Return each sample's signing hand under `label`, and its idle hands under `none`."""
    found = [finder.find(sample) for sample in track(samples, f"finding hands for {label}")]
    min_height = _usual_height(found) - SETTINGS.idle_depth
    crops = []
    for sample, (labelled, heights, pictures) in zip(samples, found, strict=True):
        # People hold a sign at different heights, so a low hand is idle only if it is not raised.
        idle = [
            hand
            for hand, height in heights.items()
            if label == NONE or (height < min_height and not hand.is_plain)
        ]
        signing = labelled or [hand for hand in heights if hand not in idle][:1]
        for hand in signing:
            is_detected = any(_overlap(hand, each) >= SETTINGS.min_overlap for each in heights)
            crops.append(HandCrop(sample, label, pictures[hand], is_detected))
        if signing or label == NONE:  # a lone low hand may be the sign after all
            apart = (hand for hand in idle if not any(_overlap(hand, each) for each in signing))
            crops += [HandCrop(sample, NONE, pictures[hand]) for hand in apart]
    return crops


def _usual_height(found: list[FoundHands]) -> float:
    """Return the height at which a sign's likeliest hand is usually held, or minus infinity."""
    heights = [next(iter(each.heights.values()), np.nan) for each in found]
    known = [height for height in heights if np.isfinite(height)]
    return float(np.quantile(known, SETTINGS.usual_height_quantile)) if known else -np.inf


def _labelled_hand(box: Box, detected: list[RaisedHand]) -> RaisedHand:
    """Return a hand for one of the data's boxes, with the up direction of the detected signer."""
    return RaisedHand(box, 1.0, detected[0].up) if detected else RaisedHand(box, 1.0)


def _overlap(first: RaisedHand, second: RaisedHand) -> float:
    return overlap_of(first.box, second.box)
