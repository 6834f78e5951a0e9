"""Read the raised hands of one diver, and decide on one sign or none.

`HandReader.read` has four steps:

1. Classify a crop of each hand in the left view.
2. Choose the best of the hands that show a sign.
3. Classify that hand again with the right view, unless the left one was certain.
4. Halve its score if there is any reason to doubt it: the hand has no diver, the diver's other hand
   shows a different sign, a two-handed sign lacks one hand, or the picture's edge cuts the hand.
   A model that judges hands by itself, as `scuba` does, needs neither the first nor the last.

A score decides whether a sign is accepted. A lowered score is too low for a message, but still high
enough for an open palm to stop the vehicle.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.divers import upright
from dare_ros.divers.boxes import cut_edges, overlap_of
from dare_ros.divers.findings import CONFIDENT_HAND_SCORE, RaisedHand
from dare_ros.signs.action import Hand, Prediction, Reading
from dare_ros.signs.crops import union, window_around
from dare_ros.signs.hand_features import HandFeatures
from dare_ros.signs.manifest import DiverManifest, HandsRecord
from dare_ros.signs.tree import NONE
from dare_ros.signs.tree_networks import TreeNetworks
from dare_ros.stereo.disparity import find_disparity
from onboard_common.arrays import Array, Box

NO_SIGN = Prediction(NONE, 1.0, {NONE: 1.0})


@dataclass(frozen=True)
class HandReaderSettings:
    """The scores at which the reader stops looking, and how it weighs doubt."""

    likely_score: float = 0.5
    """From this score, a hand is taken to show its sign, though it may not be accepted."""
    skip_faint_boxes_score: float = 0.9
    """Once a sign scores this, the diver's faint boxes are not read."""
    skip_second_look_score: float = 0.97
    """From this score, another crop or the right view would add nothing but time."""
    doubt_factor: float = 0.5
    """Multiplies a doubtful sign's score. It must bar a message, and still let a palm stop."""
    unsure_axis: float = 0.45
    """A hand whose axis vector is this short is doubtful, since a wrong roll changes a sign."""
    sure_axis: float = 0.75
    """A hand whose axis vector is this long is not doubted at all."""
    min_relative_nearness: float = 0.72
    """A hand whose disparity or size is below this share of the largest is someone else's."""
    max_partner_overlap: float = 0.1
    """Two boxes that overlap more than this are one hand, and not a two-handed sign."""


SETTINGS = HandReaderSettings()


@dataclass(frozen=True)
class _Candidate:
    """One hand, as it was read in the left view."""

    prediction: Prediction
    raised: RaisedHand
    disparity: float | None
    confidence: float
    """The confidence in the hand's box and axis. `prediction` is already multiplied by it."""
    features: Array

    @property
    def label(self) -> str:
        return self.prediction.label

    @property
    def score(self) -> float:
        return self.prediction.score

    @property
    def hand(self) -> Hand:
        return Hand(self.raised.box, self.disparity)


def nearness(hands: Sequence[Hand]) -> list[float]:
    """Return a number for each hand that is larger for nearer ones. Compare only these numbers."""
    if all(hand.disparity for hand in hands):
        return [hand.disparity or 0 for hand in hands]
    # A hand near the camera may be out of the right view, but it is large.
    return [window[2] - window[0] for window in (window_around(hand.box) for hand in hands)]


class HandReader:
    """Runs a hand model's feature network and tree."""

    def __init__(self, folder: Path, manifest: DiverManifest, record: HandsRecord) -> None:
        self._uses_both_views = manifest.architecture.views == 2
        self._two_handed_signs = record.paired
        self._judges_hands = record.judges_hands
        self._networks = TreeNetworks(folder, manifest)
        side = manifest.architecture.input_size
        self._features = HandFeatures(self._networks.features, side, folder, record)

    def read(
        self,
        left: Array,
        right: Array | None,
        hands: Sequence[RaisedHand],
        pose: Prediction,
        has_diver: bool = True,
    ) -> Reading:
        """Return the sign that the hands show, or else the diver's `pose`.

        The views are BGR pictures. `hands` has the highest detector score first.
        """
        candidates = self._read_each(hands, left, right)
        signing = _signing_hands(candidates, pose)
        if not signing:
            return _no_sign(pose, candidates)

        best = max(signing, key=lambda each: each.score)
        prediction, hand = self._read_with_right_view(best, right)
        if prediction.label == NONE:
            return _no_sign(pose, [best])

        is_doubtful = _is_contradicted(best, prediction.label, signing)
        if prediction.label in self._two_handed_signs:
            partners = _partners(hand, prediction.label, candidates)
            hand = Hand(union([hand.box, *partners]), hand.disparity)
            is_doubtful |= not partners
        if not self._judges_hands:
            # With its thumb out of the picture, `five` looks like a sure `four`.
            is_cut = any(cut_edges(hand.box, (left.shape[1], left.shape[0])))
            is_doubtful |= is_cut or not has_diver
        return Reading(_doubted(prediction, best) if is_doubtful else prediction, hand)

    def _read_each(
        self, hands: Sequence[RaisedHand], left: Array, right: Array | None
    ) -> list[_Candidate]:
        """Read the hands in turn. After a sure one-handed sign, faint boxes are skipped."""
        candidates, is_settled = [], False
        for hand in hands:
            if is_settled and hand.score < CONFIDENT_HAND_SCORE:
                continue
            candidates.append(candidate := self._read_hand(hand, left, right))
            is_one_handed_sign = candidate.label not in (NONE, *self._two_handed_signs)
            is_settled |= is_one_handed_sign and candidate.score > SETTINGS.skip_faint_boxes_score
        return candidates

    def _read_hand(self, hand: RaisedHand, left: Array, right: Array | None) -> _Candidate:
        hand, features, prediction = self._classify_centred(hand, left)
        if self._depends_on_axis(prediction.label, hand, left):
            hand = hand.with_unsure_axis()
        disparity = None
        if right is not None and prediction.label != NONE:
            disparity = find_disparity(left, right, hand.box)
        confidence = _box_confidence(hand, self._features.presence(features))
        confidence *= _axis_confidence(hand)
        return _Candidate(prediction.scaled(confidence), hand, disparity, confidence, features)

    def _classify_centred(
        self, hand: RaisedHand, picture: Array
    ) -> tuple[RaisedHand, Array, Prediction]:
        """Classify a hand, and do so again from a better box if its crop was off centre.

        Without its fingertips, a sign can look surely like another, or like none.
        """
        features = self._features.of(picture, hand)
        prediction = self._networks.predict(features)
        is_surely_none = (
            prediction.label == NONE and prediction.score >= SETTINGS.skip_second_look_score
        )
        if is_surely_none and _box_confidence(hand, self._features.presence(features)) < 1:
            return hand, features, prediction  # it is equipment
        centred, features = self._features.centred(picture, hand, features)
        return (
            centred,
            features,
            prediction if centred is hand else self._networks.predict(features),
        )

    def _depends_on_axis(self, label: str, hand: RaisedHand, picture: Array) -> bool:
        """Return whether a leaning diver's sign would be another if their axis were a bit off."""
        error = upright.SETTINGS.max_lean
        if label == NONE or abs(hand.roll) <= error:
            return False
        others = (self._features.of(picture, hand.rolled(each)) for each in (-error, error))
        return any(self._networks.predict(each).label not in (label, NONE) for each in others)

    def _read_with_right_view(
        self, candidate: _Candidate, right: Array | None
    ) -> tuple[Prediction, Hand]:
        """Pass the features of both views down the tree, where the right view can add something."""
        is_useful = self._uses_both_views and candidate.score < SETTINGS.skip_second_look_score
        if right is None or not candidate.disparity or not is_useful:
            return candidate.prediction, candidate.hand
        right_features = self._features.of(right, candidate.raised, candidate.disparity)
        is_likely = candidate.score >= SETTINGS.likely_score
        if is_likely and self._networks.predict(right_features).label == NONE:
            # What was matched in the right view is not the hand, so its disparity is wrong.
            return candidate.prediction, Hand(candidate.raised.box, None)
        prediction = self._networks.predict(candidate.features, right_features)
        return prediction.scaled(candidate.confidence), candidate.hand


def _box_confidence(hand: RaisedHand, presence: float | None) -> float:
    """Return 1 for a box that is taken to hold a hand, and less for one that may be equipment.

    `presence` is the features' own probability of a hand. Without it, the detector's score decides.
    """
    if presence is not None:
        return min(2 * presence, 1)
    return math.sqrt(min(hand.score / CONFIDENT_HAND_SCORE, 1))


def _axis_confidence(hand: RaisedHand) -> float:
    """Return how sure it is which way is up, from `doubt_factor` to 1."""
    lengths = (SETTINGS.unsure_axis, SETTINGS.sure_axis)
    return float(np.interp(math.hypot(*hand.up), lengths, (SETTINGS.doubt_factor, 1)))


def _signing_hands(candidates: Sequence[_Candidate], pose: Prediction) -> list[_Candidate]:
    """Return the hands that compete to be the diver's sign.

    These are the nearest hands with a likely sign. An unlikely sign counts only if there is no
    likely one and the diver is in no pose.
    """
    signs = [each for each in candidates if each.label != NONE]
    likely = [each for each in signs if each.score >= SETTINGS.likely_score]
    if not likely:
        return signs if pose.label == NONE else []
    near = nearness([each.hand for each in likely])
    min_nearness = SETTINGS.min_relative_nearness * max(near)
    return [each for each, own in zip(likely, near, strict=True) if own >= min_nearness]


def _no_sign(pose: Prediction, candidates: Sequence[_Candidate]) -> Reading:
    """Return the pose. The first hand's faint probabilities of signs are kept for the decoder."""
    signs = dict(candidates[0].prediction.probabilities) if candidates else {}
    signs.pop(NONE, None)
    others = pose.scaled(1 - sum(signs.values())).probabilities
    return Reading(Prediction(pose.label, pose.score, others | signs))


def _partners(hand: Hand, label: str, candidates: Sequence[_Candidate]) -> list[Box]:
    """Return the boxes of the diver's other hands that show the same two-handed sign."""
    boxes = (each.hand.box for each in candidates if each.label == label)
    return [box for box in boxes if overlap_of(box, hand.box) < SETTINGS.max_partner_overlap]


def _is_contradicted(best: _Candidate, label: str, signing: Sequence[_Candidate]) -> bool:
    """Return whether another hand of the diver likely shows a different sign."""
    others = (each for each in signing if each is not best and each.label != label)
    return any(each.score >= SETTINGS.likely_score for each in others)


def _doubted(prediction: Prediction, best: _Candidate) -> Prediction:
    """Lower a prediction to `doubt_factor` of what it would be with a sure axis.

    The prediction already includes any doubt about the axis, which is divided out here so that it
    does not count twice. A near open palm often has every doubt at once, and must still stop.
    """
    return prediction.scaled(SETTINGS.doubt_factor / _axis_confidence(best.raised))
