"""The signing hand of each sample, cut out once."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.divers.detector import DiverDetector
from dare_ros.divers.in_view import (
    MIN_RAISED_SCORE,
    InView,
    RaisedHand,
    assemble,
    centre_of,
    close_up_of,
    signers,
    size_of,
)
from dare_ros.signs.crops import crop_upright, window_around
from dare_ros.signs.hand_reader import SURE_BOX_SCORE
from dare_ros.signs.manifest import DETECTOR_FILE, DetectorRecord
from dare_ros.signs.tree import NONE, POSES
from dare_ros.training.calibration import evenly_spaced
from dare_ros.training.data.samples import Sample
from dare_ros.training.hand.examples import MARGIN, window_margin
from dare_ros.training.hand.moments import regions
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import box_iou
from onboard_common.errors import InputError
from onboard_common.images.drawing import contact_sheet
from onboard_common.progress import note, track

MOST_A_CLASS = 120  # samples; more are near-duplicates
SHEET_COLUMNS, TILE = 12, (120, 120)


@dataclass(frozen=True)
class Showing:
    sample: Sample
    label: str  # the sample's, or `none` for its idle hand
    picture: Array  # upright, with MARGIN to spare


def _nearest_divers_hands(view: InView) -> list[RaisedHand]:
    """The signing hand first: one that is plainly raised, or else the highest."""
    nearest = max(
        signers(view),
        key=lambda each: each.diver.score * size_of(each.diver.box) if each.diver else 0,
        default=None,
    )

    def rank(hand: RaisedHand) -> tuple[float, float]:
        is_raised = hand.score >= SURE_BOX_SCORE and not hand.may_be_idle
        return hand.score * is_raised, float(np.dot(centre_of(hand.box), hand.up))

    hands = list(nearest.hands) if nearest else []
    plain = [hand for hand in hands if hand.score >= SURE_BOX_SCORE]
    return sorted(plain, key=rank, reverse=True) or hands[:1]


def _with_box(box: Box, found: list[RaisedHand]) -> RaisedHand:
    return RaisedHand(box, 1.0, found[0].up) if found else RaisedHand(box, 1.0)


def _is_apart(first: RaisedHand, second: RaisedHand) -> bool:
    return not box_iou(np.array([first.box]), np.array([second.box])).any()


def find_showings(
    samples: list[Sample], folder: Path, record: DetectorRecord, side: int
) -> list[Showing]:
    """The data's own boxes count if it has them. `folder` holds the detector."""
    detector, by_label = DiverDetector(folder / DETECTOR_FILE, record.pixels), defaultdict(list)
    for sample in samples:
        by_label[sample.label].append(sample)
    chosen = [each for own in by_label.values() for each in evenly_spaced(own, MOST_A_CLASS)]
    showings, missed = [], 0
    for sample in track([each for each in chosen if each.label not in POSES], "finding hands"):
        picture = sample.left.read().bgr()
        hands = close_up_of(picture) or _nearest_divers_hands(
            assemble(detector.detect(picture, MIN_RAISED_SCORE), any_hand=True)
        )
        signing = [_with_box(box, hands) for box in regions(sample.hands[0])] or hands[:1]
        idle = [
            hand
            for hand in hands
            if (hand.may_be_idle or sample.label == NONE)
            and all(_is_apart(hand, other) for other in signing)
        ]
        missed += not signing and sample.label != NONE
        for hand in [*signing, *idle]:
            window = window_around(hand.box, MARGIN * window_margin(side))
            cut = crop_upright(picture, window, round(MARGIN * side), hand.roll)
            showings.append(Showing(sample, sample.label if hand in signing else NONE, cut))
    if lost := by_label.keys() - {NONE, *POSES, *(each.label for each in showings)}:
        raise InputError(f"no hand is found for {', '.join(sorted(lost))}: give hand boxes")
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
