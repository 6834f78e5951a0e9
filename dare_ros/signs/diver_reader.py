"""The shipped models' reader: each diver who was found shows a sign, a pose or nothing."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dare_ros.divers.boxes import size_of
from dare_ros.divers.findings import Diver, InView, RaisedHand
from dare_ros.divers.hand_assignment import Signer, signers
from dare_ros.signs.action import Prediction, Reading
from dare_ros.signs.close_ups import close_up_of
from dare_ros.signs.hand_reader import NO_SIGN, SETTINGS, HandReader, nearness
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.poses import pose_of
from onboard_common.arrays import Array
from onboard_common.detection.boxes import centre_of
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import Frame

BELLY_DEPTH = 1.5  # head sizes below the head's centre, from which a hand is likely at rest


class DiverReader:
    """Reads the hands of every diver who raises one, and the pose of every other diver."""

    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        assert manifest.hands
        assert manifest.detector
        self._record = manifest.hands
        self._diver_threshold = manifest.detector.threshold
        self._hands = HandReader(folder, manifest, manifest.hands)

    def read(self, left: Frame, right: Frame | None, view: InView) -> list[Reading]:
        """Return a reading for each diver, and for any hand without one. The main one is first."""
        if self._record.needs_colour and left.is_grey():
            raise BadFrameError("the image is grey, and this model reads coloured gloves", "grey")
        pictures = left.bgr(), right.bgr() if right else None
        if self._record.close_ups and (hands := close_up_of(pictures[0])):
            return [self._hands.read(pictures[0], None, hands, NO_SIGN)]

        readings = []
        unread = sorted(view.divers, key=lambda diver: -size_of(diver.box))
        for signer in signers(view):
            reading, owner = self._read_signer(*pictures, signer)
            readings.append(reading)
            if owner:
                unread.remove(owner)
        readings += [Reading(self._pose_of(diver), diver_id=diver.track_id) for diver in unread]
        return _nearest_signer_first(readings) or [Reading(NO_SIGN)]

    def _read_signer(
        self, left: Array, right: Array | None, signer: Signer
    ) -> tuple[Reading, Diver | None]:
        """Return what the signer's hands show, and their diver if it is clear who that is."""
        if signer.diver is None:
            reading = self._hands.read(left, right, signer.hands, NO_SIGN, has_diver=False)
            return replace(reading, may_accept=self._record.judges_hands), None
        hands = signer.hands
        if self._record.judges_hands:
            hands = [hand for hand in hands if not _is_lowered(hand, signer.diver)]
        reading = self._hands.read(left, right, hands, self._pose_of(signer.diver))
        if signer.is_contested and reading.hand:
            return reading, None
        return replace(reading, diver_id=signer.diver.track_id), signer.diver

    def _pose_of(self, diver: Diver) -> Prediction:
        return pose_of(diver, self._diver_threshold)


def _is_lowered(hand: RaisedHand, diver: Diver) -> bool:
    """Return whether a hand lies at its diver's belly or below, and is not clearly raised.

    A resting hand often has the shape of a sign, and its crop does not show where it lies.
    """
    if hand.is_plain or not diver.head:
        return False
    depth = np.subtract(centre_of(diver.head), centre_of(hand.box)) @ hand.up
    return bool(depth > BELLY_DEPTH * size_of(diver.head))


def _nearest_signer_first(readings: list[Reading]) -> list[Reading]:
    """Sort likely signs before unlikely ones, each nearest first, and then the poses."""
    hands = [reading.hand for reading in readings if reading.hand]
    nearness_of = dict(zip(hands, nearness(hands), strict=True))

    def rank(reading: Reading) -> tuple[bool, bool, float]:
        if reading.hand is None:
            return False, reading.may_accept, 0
        return True, reading.prediction.score > SETTINGS.likely_score, nearness_of[reading.hand]

    return sorted(readings, key=rank, reverse=True)
