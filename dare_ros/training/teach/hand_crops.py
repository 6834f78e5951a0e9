"""Find the signing hand in each sample, and cut a wide crop around it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dare_ros.divers.assembly import assemble, min_scores
from dare_ros.divers.boxes import size_of
from dare_ros.divers.detector import DiverDetector
from dare_ros.divers.findings import InView, RaisedHand
from dare_ros.divers.hand_assignment import Signer, signers
from dare_ros.signs.close_ups import close_up_of
from dare_ros.signs.crops import crop_upright
from dare_ros.signs.hand_features import HandFeatures
from dare_ros.signs.tree import NONE, POSES
from dare_ros.training.calibration import evenly_spaced
from dare_ros.training.data.samples import Sample
from dare_ros.training.hand.examples import wide_window
from dare_ros.training.hand.labelled_scenes import regions
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import box_iou, centre_of
from onboard_common.images.drawing import contact_sheet
from onboard_common.progress import note, track

SHEET_COLUMNS = 12
SHEET_TILE = (120, 120)  # pixels


@dataclass(frozen=True)
class HandSearchSettings:
    """How the signing hand is told from the idle one, and from false detections."""

    # Samples used of each class; more are near-duplicates. Raising it is slower.
    max_samples: int = 120
    # The factor on the score of a hand that may be idle. Raising it picks such hands more often.
    idle_score_factor: float = 0.5
    # The quantile of a sign's heights that counts as its usual one. Raising it sets that higher.
    usual_height_quantile: float = 0.6
    # Head sizes below the usual height from which a hand is idle. Raising it keeps lower hands.
    idle_depth: float = 0.9
    # The share of a sign's median detection score that its box needs. Raising it drops more boxes.
    min_score_share: float = 0.7


SETTINGS = HandSearchSettings()


@dataclass(frozen=True)
class HandCrop:
    """One hand of one sample, cut out to be learnt from."""

    sample: Sample
    label: str  # the sample's label, or `none` for its idle hand
    picture: Array  # a wide crop in BGR, turned upright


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

    def signer_priority(signer: Signer) -> tuple[bool, bool, bool, float]:
        diver, hands = signer.diver, signer.hands
        nearness = diver.score * size_of(diver.box) if diver else 0
        is_plainly_raised = any(hand.is_plain for hand in hands)
        return bool(diver), any(map(is_known, hands)), is_plainly_raised, nearness

    signer = max(signers(view), key=signer_priority, default=Signer(None, ()))
    head = signer.diver and signer.diver.head

    def height(hand: RaisedHand) -> float:
        if not head:
            return np.nan
        return float(np.subtract(centre_of(hand.box), centre_of(head)) @ hand.up) / size_of(head)

    return {hand: height(hand) for hand in sorted(signer.hands, key=hand_priority, reverse=True)}


@dataclass(frozen=True)
class HandFinder:
    """Finds and crops hands with the networks of the model that teaching starts from."""

    detector: DiverDetector
    features: HandFeatures
    read: Callable[[Array], str]  # gives the label for a hand's features
    side: int  # pixels on the side of the reader's input

    def find(self, sample: Sample) -> FoundHands:
        """Return the labelled and the detected hands in the sample's left view."""
        picture = sample.left.read().bgr()
        features_of = cache(partial(self.features.of, picture))

        def is_known(hand: RaisedHand) -> bool:
            return sample.label != NONE and self.read(features_of(hand)) == sample.label

        heights = dict.fromkeys(close_up_of(picture), np.nan) or signers_hands(
            assemble(self.detector.detect(picture, min_scores()), any_hand=True), is_known
        )
        labelled = [_labelled_hand(box, list(heights)) for box in regions(sample.hands[0])]
        pictures = {}
        for hand in [*labelled, *heights]:
            recentred = hand not in labelled and self.features.centred(hand, features_of(hand))
            window, wide_side = wide_window((recentred or hand).box, self.side)
            pictures[hand] = crop_upright(picture, window, wide_side, hand.roll)
        return FoundHands(labelled, heights, pictures)


def find_hand_crops(samples: list[Sample], finder: HandFinder) -> list[HandCrop]:
    """Return the crops to learn from. The data's own hand boxes are used where it has them."""
    by_label = defaultdict(list)
    for sample in samples:
        if sample.label not in POSES:
            by_label[sample.label].append(sample)
    crops, missed = [], 0
    for label, label_samples in by_label.items():
        chosen = evenly_spaced(label_samples, SETTINGS.max_samples)
        label_crops = _crops_of_label(label, chosen, finder)
        crops += label_crops
        if label != NONE:
            with_hand = {id(crop.sample) for crop in label_crops if crop.label == label}
            missed += len(chosen) - len(with_hand)
    if missed:
        note(f"left out {missed} samples of signs in which no hand is found")
    return crops


def draw_crop_sheet(crops: list[HandCrop]) -> Array:
    """Return a BGR contact sheet with one row of crops for each label."""
    tiles: list[tuple[Array, str]] = []
    for label in dict.fromkeys(crop.label for crop in crops):
        pictures = evenly_spaced(
            [crop.picture for crop in crops if crop.label == label], SHEET_COLUMNS
        )
        tiles += [(picture, label) for picture in pictures]
        tiles += [(np.zeros_like(pictures[0]), "")] * (SHEET_COLUMNS - len(pictures))
    return contact_sheet(tiles, SHEET_COLUMNS, SHEET_TILE)


def _crops_of_label(label: str, samples: list[Sample], finder: HandFinder) -> list[HandCrop]:
    """Return each sample's signing hand under `label`, and its idle hands under `none`."""
    found = [finder.find(sample) for sample in track(samples, f"finding hands for {label}")]
    min_height, min_score = _signing_limits(label, found)
    crops = []
    for sample, (labelled, heights, pictures) in zip(samples, found, strict=True):
        raised = [hand for hand, height in heights.items() if not height < min_height]  # or NaN
        signing = labelled or [hand for hand in raised[:1] if hand.score >= min_score]
        idle = [hand for hand, height in heights.items() if label == NONE or height < min_height]
        crops += [HandCrop(sample, label, pictures[hand]) for hand in signing]
        crops += [
            HandCrop(sample, NONE, pictures[hand])
            for hand in idle
            if not any(_overlap(hand, other) for other in signing)
        ]
    return crops


def _signing_limits(label: str, found: list[FoundHands]) -> tuple[float, float]:
    """Return the lowest height and the lowest score of a hand that shows this label.

    A hand far below where the sign is usually shown is the idle one. When the detector misses the
    signing hand, its best box lies on the chest or the gear, and scores less than usual.
    """
    best_hands = [next(iter(each.heights.items())) for each in found if each.heights]
    heights = [height for _, height in best_hands if np.isfinite(height)]
    scores = [hand.score for hand, _ in best_hands]
    usual_height = np.quantile(heights, SETTINGS.usual_height_quantile) if heights else -np.inf
    usual_score = np.median(scores) if scores and label != NONE else 0
    return float(usual_height - SETTINGS.idle_depth), float(SETTINGS.min_score_share * usual_score)


def _labelled_hand(box: Box, detected: list[RaisedHand]) -> RaisedHand:
    """Return a hand for one of the data's boxes, with the up direction of the detected signer."""
    return RaisedHand(box, 1.0, detected[0].up) if detected else RaisedHand(box, 1.0)


def _overlap(first: RaisedHand, second: RaisedHand) -> bool:
    return bool(box_iou(np.array([first.box]), np.array([second.box])).any())
