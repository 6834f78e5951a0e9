"""Decide which diver each raised hand belongs to.

A hand goes to the diver with the lowest cost. The cost is low for a hand that lies inside the
diver's box, near their head, and is of a size that suits that head.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dare_ros.divers.boxes import distance_to_box, size_of
from dare_ros.divers.findings import Diver, InView, RaisedHand
from onboard_common.arrays import Box
from onboard_common.detection.boxes import centre_of


@dataclass(frozen=True)
class AssignmentSettings:
    """The limits and the weights of the cost of giving a hand to a diver."""

    reach: float = 0.7
    """How far a hand's centre may lie outside its diver's box, in sizes of that hand."""
    max_hand_to_body: float = 0.9
    """The largest size of a hand, as a share of its diver's size."""
    hand_to_head: float = 0.75
    """The usual size of a hand, as a share of its diver's head."""
    outside_weight: float = 2.0
    """The cost of lying one hand's size outside the diver's box."""
    distance_weight: float = 0.35
    """The cost of lying one head's size away from the head."""
    size_weight: float = 1.5
    """The cost of each unit by which the log of the hand's size is unusual."""
    headless_cost: float = 1.5
    """Stands in for the costs of distance and size when the diver's head was not found."""
    margin: float = 0.4
    """The lead in cost that an owner needs. Raising it marks more hands as contested."""
    min_share_of_best: float = 0.3
    """A hand is dropped if it scores less than this share of its diver's best hand."""
    max_raised: int = 3
    """The most raised hands that are kept for one diver. It bounds the time of reading."""
    max_idle: int = 2
    """How many more are kept if they may be idle."""
    confident_axis: float = 0.75
    """The length of a diver's `up` from which it is fully trusted."""


SETTINGS = AssignmentSettings()


@dataclass(frozen=True)
class Signer:
    """One diver and their raised hands, with the highest score first."""

    diver: Diver | None
    """None for the hands that fit no diver."""
    hands: Sequence[RaisedHand]
    is_contested: bool = False
    """True if another diver fits one of these hands nearly as well."""


def signers(view: InView) -> list[Signer]:
    """Group the raised hands by their diver. The owner of the best hand comes first."""
    hands_of: dict[int | None, list[RaisedHand]] = defaultdict(list)
    contested = set()
    for hand in view.raised:
        owner, is_contested = _find_owner(hand.box, view.divers)
        if _is_worth_reading(hand, hands_of[owner]):
            hands_of[owner].append(hand)
            if is_contested:
                contested.add(owner)
    found = []
    for owner, hands in hands_of.items():
        diver = None if owner is None else view.divers[owner]
        found.append(Signer(diver, [_with_body_axis(h, diver) for h in hands], owner in contested))
    return found


def _find_owner(hand: Box, divers: Sequence[Diver]) -> tuple[int | None, bool]:
    """Return the index of the diver who fits best, and whether a second is nearly as good."""
    costs = ((_cost(hand, diver), index) for index, diver in enumerate(divers))
    ranked = sorted(each for each in costs if math.isfinite(each[0]))
    if not ranked:
        return None, False
    return ranked[0][1], len(ranked) > 1 and ranked[1][0] - ranked[0][0] < SETTINGS.margin


def _cost(hand: Box, diver: Diver) -> float:
    """Return the cost of giving a hand to a diver, or infinity if it cannot be theirs."""
    centre, size = centre_of(hand), size_of(hand)
    outside = distance_to_box(centre, diver.box) / size
    if outside > SETTINGS.reach or size > SETTINGS.max_hand_to_body * size_of(diver.box):
        return math.inf
    cost = SETTINGS.outside_weight * outside
    if diver.head is None:
        return cost + SETTINGS.headless_cost
    head_size = size_of(diver.head)
    distance = math.dist(centre, centre_of(diver.head)) / head_size
    size_error = abs(math.log(size / head_size / SETTINGS.hand_to_head))
    return cost + SETTINGS.distance_weight * distance + SETTINGS.size_weight * size_error


def _is_worth_reading(hand: RaisedHand, better_hands: Sequence[RaisedHand]) -> bool:
    if not better_hands:
        return True
    limit = SETTINGS.max_raised + (SETTINGS.max_idle if hand.may_be_idle else 0)
    min_score = SETTINGS.min_share_of_best * better_hands[0].score
    return len(better_hands) < limit and hand.score >= min_score


def _with_body_axis(hand: RaisedHand, diver: Diver | None) -> RaisedHand:
    """Return the hand with the mean of the `up` that was predicted at it and at its diver's body.

    The mean is short, and so unsure, if the two disagree or if the body's is short.
    """
    body_up = diver.up if diver else hand.up
    weight = min(math.hypot(*body_up) / SETTINGS.confident_axis, 1) / 2
    return replace(
        hand, up=(weight * (hand.up[0] + body_up[0]), weight * (hand.up[1] + body_up[1]))
    )
