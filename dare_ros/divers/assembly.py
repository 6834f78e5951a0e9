"""Group the detector's boxes into divers, each with a head if one fits, and hands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dare_ros.divers.boxes import distance_to_box, share_in, size_of
from dare_ros.divers.detector import CLASSES, HEADING, PRONE, UP
from dare_ros.divers.findings import Diver, InView, RaisedHand
from onboard_common.arrays import Box
from onboard_common.detection.boxes import centre_of
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import sigmoid
from onboard_common.detection.matching import match_greedily


@dataclass(frozen=True)
class AssemblySettings:
    """Which boxes are kept, and how a head is matched to a body."""

    min_diver_score: float = 0.15
    """The lowest score of a diver's box. So faint a box is not listed, but may continue a track."""
    min_head_score: float = 0.3
    """The lowest score of a head."""
    min_hand_score: float = 0.25
    """The lowest score of a hand."""
    min_raised_score: float = 0.15
    """The lowest score of a raised hand. Lowering it misses fewer signs, and takes more time."""
    limb_overlap: float = 0.4
    """The share of a box inside a diver's box from which it may be only their arm or fin."""
    limb_score_ratio: float = 0.72
    """Such a box is a limb only if it scores less than this share of the diver's score."""
    head_offset: float = 0.35
    """The usual distance from a body's centre to its head, as a share of the box's side."""
    head_size_ratio: float = 0.3
    """The usual size of a head, as a share of its body's size."""
    head_size_weight: float = 0.4
    """How much a head's wrong size counts against a match, beside its wrong place."""
    head_reach: float = 0.25
    """How far a head's centre may lie outside its body's box, in sizes of that head."""
    head_score_weight: float = 0.5
    """How much a head's score counts for a match, beside its body's score."""
    covering_score_ratio: float = 0.5
    """A raised hand's box stands for a hand inside it if it has this share of that hand's score."""


SETTINGS = AssemblySettings()


class _Detection(NamedTuple):
    box: Box
    score: float
    up: tuple[float, float]
    heading: tuple[float, float]
    prone: float


def min_scores(listed: float = 1) -> tuple[float, float, float, float]:
    """Return the lowest score of each class that `assemble` needs from the detector.

    A user who lists divers and hands down to the score `listed` gets those too.
    """
    return (
        min(listed, SETTINGS.min_diver_score),
        SETTINGS.min_head_score,
        min(listed, SETTINGS.min_hand_score),
        SETTINGS.min_raised_score,
    )


def assemble(found: Detections, any_hand: bool = False) -> InView:
    """Turn the result of `DiverDetector.detect` into divers and hands.

    With `any_hand`, every hand is treated as raised. A model of a team's own signs needs that,
    because the detector has never seen those signs and may take them for idle hands.
    """
    bodies, heads, hands, raised_hands = _split_by_class(found)
    bodies = [body for body in bodies if not any(_is_limb(body, each, heads) for each in bodies)]
    head_of = _match_heads(bodies, heads)
    divers = [
        Diver(body.box, body.score, head_of.get(row), body.up, body.heading, body.prone)
        for row, body in enumerate(bodies)
    ]
    raised = [RaisedHand(hand.box, hand.score, hand.up) for hand in raised_hands]
    if any_hand:
        raised += _other_hands(hands, raised_hands)
    return InView(divers, [(hand.box, hand.score) for hand in hands], raised)


def _split_by_class(found: Detections) -> list[list[_Detection]]:
    classes: list[list[_Detection]] = [[] for _ in CLASSES]
    columns = (found.class_id, found.xyxy, found.score, found.data["attributes"])
    for class_id, box, score, values in zip(*(each.tolist() for each in columns), strict=True):
        up, heading = tuple(values[UP]), tuple(values[HEADING])
        classes[class_id].append(_Detection(tuple(box), score, up, heading, sigmoid(values[PRONE])))
    return classes


def _holds_centre_of(outer: _Detection, inner: _Detection) -> bool:
    return distance_to_box(centre_of(inner.box), outer.box) == 0


def _is_limb(candidate: _Detection, body: _Detection, heads: Sequence[_Detection]) -> bool:
    """Return whether a box is an arm or fin of `body`: faint, on it, and without its own head."""
    return (
        candidate.score < SETTINGS.limb_score_ratio * body.score
        and share_in(candidate.box, body.box) >= SETTINGS.limb_overlap
        and not any(
            _holds_centre_of(candidate, head) and not _holds_centre_of(body, head) for head in heads
        )
    )


def _match_heads(bodies: Sequence[_Detection], heads: Sequence[_Detection]) -> dict[int, Box]:
    """Give each head to at most one body. Return the heads' boxes by the index of their body."""
    pairs = match_greedily(
        (_head_cost(head, body), body_index, head_index)
        for body_index, body in enumerate(bodies)
        for head_index, head in enumerate(heads)
        if distance_to_box(centre_of(head.box), body.box) < SETTINGS.head_reach * size_of(head.box)
    )
    return {body_index: heads[head_index].box for _, body_index, head_index in pairs}


def _head_cost(head: _Detection, body: _Detection) -> float:
    """Return a cost that is low for a confident head of the usual size at the top of the body."""
    x0, y0, x1, y1 = body.box
    x, y = centre_of(body.box)
    expected = (
        x + SETTINGS.head_offset * body.up[0] * (x1 - x0),
        y + SETTINGS.head_offset * body.up[1] * (y1 - y0),
    )
    place_error = math.dist(centre_of(head.box), expected) / size_of(body.box)
    size_error = abs(math.log(size_of(head.box) / size_of(body.box) / SETTINGS.head_size_ratio))
    confidence = body.score + SETTINGS.head_score_weight * head.score
    return place_error + SETTINGS.head_size_weight * size_error - confidence


def _other_hands(hands: Sequence[_Detection], raised: Sequence[_Detection]) -> list[RaisedHand]:
    """Return the hands that no raised hand's box already stands for."""

    def is_covered(hand: _Detection) -> bool:
        min_score = SETTINGS.covering_score_ratio * hand.score
        return any(each.score >= min_score and _holds_centre_of(each, hand) for each in raised)

    return [
        RaisedHand(hand.box, hand.score, hand.up, may_be_idle=True)
        for hand in hands
        if hand.score >= SETTINGS.min_hand_score and not is_covered(hand)
    ]
