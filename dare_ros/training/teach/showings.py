"""The signing hand of each sample, cut out once."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from dare_ros.divers.detector import DiverDetector
from dare_ros.divers.in_view import (
    InView,
    RaisedHand,
    Signer,
    assemble,
    close_up_of,
    min_scores,
    signers,
    size_of,
)
from dare_ros.signs.crops import crop_upright, window_around
from dare_ros.signs.hand_features import HandFeatures
from dare_ros.signs.tree import NONE, POSES
from dare_ros.training.calibration import evenly_spaced
from dare_ros.training.data.samples import Sample
from dare_ros.training.hand.examples import MARGIN, window_margin
from dare_ros.training.hand.moments import regions
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import box_iou, centre_of
from onboard_common.images.drawing import contact_sheet
from onboard_common.progress import note, track

MOST_A_CLASS = 120  # samples; more are near-duplicates
IDLE_BELOW = 0.9  # head sizes
FAINT_SHARE = 0.7  # of the usual score of a sign's box
SHEET_COLUMNS, TILE = 12, (120, 120)


@dataclass(frozen=True)
class Showing:
    sample: Sample
    label: str  # the sample's, or `none` for its idle hand
    picture: Array  # upright, with MARGIN to spare


def signers_hands(view: InView, is_known: Callable[[RaisedHand], bool]) -> dict[RaisedHand, float]:
    """Best first, each with its height over the head in head sizes; NaN if no head is found.

    `is_known` tells a hand that is already read as the sign.
    """

    def rank(hand: RaisedHand) -> tuple[bool, float]:
        return is_known(hand), hand.score * (0.5 if hand.may_be_idle else 1)

    def claim(signer: Signer) -> tuple[bool, bool, bool, float]:
        diver, hands = signer.diver, signer.hands
        nearness = diver.score * size_of(diver.box) if diver else 0
        return (
            bool(diver),
            any(map(is_known, hands)),
            any(each.is_plain for each in hands),
            nearness,
        )

    signer = max(signers(view), key=claim, default=Signer(None, ()))
    head = signer.diver and signer.diver.head

    def height(hand: RaisedHand) -> float:
        if not head:
            return np.nan
        return float(np.subtract(centre_of(hand.box), centre_of(head)) @ hand.up) / size_of(head)

    return {hand: height(hand) for hand in sorted(signer.hands, key=rank, reverse=True)}


def _with_box(box: Box, found: list[RaisedHand]) -> RaisedHand:
    return RaisedHand(box, 1.0, found[0].up) if found else RaisedHand(box, 1.0)


def _is_apart(first: RaisedHand, second: RaisedHand) -> bool:
    return not box_iou(np.array([first.box]), np.array([second.box])).any()


@dataclass(frozen=True)
class HandFinder:
    """The starting model's networks."""

    detector: DiverDetector
    features: HandFeatures
    read: Callable[[Array], str]  # the label of a hand's features
    side: int

    def hands(
        self, sample: Sample
    ) -> tuple[list[RaisedHand], dict[RaisedHand, float], dict[RaisedHand, Array]]:
        """The data's own, those found with their heights, and the cut of each."""
        picture = sample.left.read().bgr()
        features_of = cache(partial(self.features.of, picture))

        def is_known(hand: RaisedHand) -> bool:
            return sample.label != NONE and self.read(features_of(hand)) == sample.label

        found = dict.fromkeys(close_up_of(picture), np.nan) or signers_hands(
            assemble(self.detector.detect(picture, min_scores()), any_hand=True), is_known
        )
        given, cuts = [_with_box(box, list(found)) for box in regions(sample.hands[0])], {}
        for hand in [*given, *found]:
            better = hand not in given and self.features.centred(hand, features_of(hand))
            window = window_around((better or hand).box, MARGIN * window_margin(self.side))
            cuts[hand] = crop_upright(picture, window, round(MARGIN * self.side), hand.roll)
        return given, found, cuts


def _showings_of(samples: list[Sample], finder: HandFinder) -> list[Showing]:
    """Of one label. A hand far below where the sign is usually shown is the idle one."""
    label = samples[0].label
    seen = [(each, *finder.hands(each)) for each in track(samples, f"finding hands for {label}")]
    heights = [height for _, _, hands, _ in seen for height in list(hands.values())[:1]]
    known = [height for height in heights if np.isfinite(height)]
    lowest = np.quantile(known, 0.6) - IDLE_BELOW if known else -np.inf
    scores = [hand.score for _, _, hands, _ in seen for hand in list(hands)[:1]]
    # Where the signing hand is missed, the best box is on the chest or the gear, and is fainter.
    faintest = FAINT_SHARE * np.median(scores) if scores and label != NONE else 0
    showings = []
    for sample, given, hands, cuts in seen:
        raised = [hand for hand, height in hands.items() if not height < lowest]
        signing = given or [hand for hand in raised[:1] if hand.score >= faintest]
        showings += [Showing(sample, label, cuts[hand]) for hand in signing]
        showings += [
            Showing(sample, NONE, cuts[hand])
            for hand, height in hands.items()
            if (label == NONE or height < lowest) and all(_is_apart(hand, each) for each in signing)
        ]
    return showings


def find_showings(samples: list[Sample], finder: HandFinder) -> list[Showing]:
    """The data's own boxes count if it has them."""
    by_label = defaultdict(list)
    for sample in samples:
        by_label[sample.label].append(sample)
    showings, missed = [], 0
    for label in (label for label in by_label if label not in POSES):
        chosen = evenly_spaced(by_label[label], MOST_A_CLASS)
        showings += (own := _showings_of(chosen, finder))
        if label != NONE:
            missed += len(chosen) - len({id(each.sample) for each in own if each.label == label})
    if missed:
        note(f"left out {missed} samples of signs in which no hand is found")
    return showings


def sheet_of(showings: list[Showing]) -> Array:
    """A row of crops for each label."""
    tiles: list[tuple[Array, str]] = []
    for label in dict.fromkeys(each.label for each in showings):
        own = [each for each in showings if each.label == label]
        row = [(each.picture, label) for each in evenly_spaced(own, SHEET_COLUMNS)]
        tiles += row + [(np.zeros_like(row[0][0]), "")] * (SHEET_COLUMNS - len(row))
    return contact_sheet(tiles, SHEET_COLUMNS, TILE)
