"""Run the detector again on a signing diver who leans, in a picture turned to make them upright.

A sign is read along its diver's axis, so a wrong axis turns one sign into another. The detector
judges the axis well only near upright, where most of its training pictures are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dare_ros.divers.boxes import size_of
from dare_ros.divers.findings import InView, RaisedHand
from dare_ros.divers.hand_assignment import Signer, signers
from onboard_common.arrays import Array
from onboard_common.detection.boxes import centre_of

Detect = Callable[[Array], InView]  # runs the detector on a BGR picture


@dataclass(frozen=True)
class UprightSettings:
    """When a leaning diver is looked at again. Angles are in radians."""

    max_lean: float = math.radians(25)
    """A larger lean is not trusted unless a turned picture confirms it."""
    settled_lean: float = math.radians(12)
    """The picture is turned until the lean is under this. The detector understates a lean."""
    max_turns: int = 3
    """The most extra runs of the detector on one frame."""


SETTINGS = UprightSettings()


def with_upright_signer(picture: Array, view: InView, detect: Detect) -> InView:
    """Return the view with better axes and hand boxes for divers who lean while they sign.

    Only the diver with the most confident hand is worth the time of another detection. The axis of
    any other diver who leans far is marked as unsure, so that their sign is not accepted.
    """
    everyone = signers(view)
    main = everyone[0] if everyone and everyone[0].hands[0].is_plain else None
    leaning = [
        each
        for each in everyone
        if abs(each.hands[0].roll) > (SETTINGS.settled_lean if each is main else SETTINGS.max_lean)
    ]
    if not leaning:
        return view
    hands = [hand for each in everyone if each not in leaning for hand in each.hands]
    divers = list(view.divers)
    for signer in leaning:
        better = _detect_upright(picture, signer, detect) if signer is main else []
        hands += better or [hand.with_unsure_axis() for hand in signer.hands]
        if signer.diver:
            divers[divers.index(signer.diver)] = replace(signer.diver, up=hands[-1].up)
    return replace(view, divers=divers, raised=sorted(hands, key=lambda hand: -hand.score))


def _detect_upright(picture: Array, signer: Signer, detect: Detect) -> list[RaisedHand]:
    """Return the signer's hands in the original picture's pixels, or none if no turn helped."""
    size, roll = picture.shape[1::-1], signer.hands[0].roll
    pivot = centre_of((signer.diver or signer.hands[0]).box)
    for _ in range(SETTINGS.max_turns):
        matrix: Array = cv2.getRotationMatrix2D(pivot, math.degrees(roll), 1)
        matrix[:, 2] += np.divide(size, 2) - pivot
        turned = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        hands = _hands_of_same_signer(signers(detect(turned)), signer, matrix)
        if not hands:
            break
        if abs(lean := hands[0].roll) <= SETTINGS.settled_lean:
            back = cv2.invertAffineTransform(matrix)
            return [_moved(hand, back) for hand in hands]
        roll += lean
    return []


def _hands_of_same_signer(found: list[Signer], signer: Signer, matrix: Array) -> list[RaisedHand]:
    """Return the hands that were found where `matrix` has moved `signer`'s hand, if any.

    Hands further off than half the diver's size may be another diver's.
    """
    body_size = size_of(signer.diver.box) if signer.diver else 0
    reach = max(size_of(signer.hands[0].box), body_size / 2)
    expected = centre_of(_moved(signer.hands[0], matrix).box)

    def distance(other: Signer) -> float:
        return min(math.dist(centre_of(hand.box), expected) for hand in other.hands)

    near = [each for each in found if distance(each) <= reach]
    return list(min(near, key=distance).hands) if near else []


def _moved(hand: RaisedHand, matrix: Array) -> RaisedHand:
    """Move and turn a hand by an affine matrix (2, 3). Its box keeps its size."""
    x, y = (matrix @ (*centre_of(hand.box), 1) - centre_of(hand.box)).tolist()
    x0, y0, x1, y1 = hand.box
    right, down = (matrix[:, :2] @ hand.up).tolist()
    return replace(hand, box=(x0 + x, y0 + y, x1 + x, y1 + y), up=(right, down))
