"""Keep each diver's id through bubbles, crossings and moments out of view.

Where divers overlap, the detector may box both as one, or half of each. So each frame's specks are
first shared out among the tracks, and a box then goes to the track whose specks it holds.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from dare_ros.divers.flow import Flow
from dare_ros.divers.in_view import (
    FAIR_SCORE,
    Diver,
    fair_boxes,
    overlap_of,
    share_in,
    shows_only,
    size_of,
)
from dare_ros.divers.meetings import Meetings
from dare_ros.divers.placing import Survey
from dare_ros.divers.specks import GRID, STRANGER, Specks
from dare_ros.divers.track import Track
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import box_iou, centre_of
from onboard_common.detection.tracker import match_greedily

MAX_TRACKS = 32  # bounds the work at a very low threshold
# In box sizes: how far from its prediction a diver may be at once, and for each second unseen.
GATE, GATE_A_SECOND = 0.7, 0.5
FAINT_SECONDS = 0.5  # unseen for longer, a track needs a fair box
# Of a box's specks. A stranger in other colours who takes an absent diver's place has about half.
MIN_OWN_SHARE, RETURN_SHARE, NEWCOMER_SHARE = 0.3, 0.7, 0.4
TRIAL_SCORE = 0.45  # begins a track with no id yet: a diver who swims in is faint at first
STUDY_SECONDS = 0.5  # between the frames that get the whole work, while one diver is alone
FADING = 0.3  # of an unseen diver's claim, with the square of the seconds
NEAR = 0.5  # box sizes between two divers who may be about to meet
APART = 0.3  # the share of either box that lies in the other


class _Claims:
    """A frame's specks, shared out among some tracks and a stranger, who comes last."""

    def __init__(
        self, specks: Specks, tracks: Sequence[Track], divers: Sequence[Diver], now: float
    ) -> None:
        self.specks, count = specks, len(specks.weights)
        fits = [each.likelihood(specks, now) for each in tracks]
        # Else a diver who went behind another, and then away, would live on in the other's specks.
        present = [each.box for each in tracks if each.unseen(now) <= FAINT_SECONDS]
        for track, fit in zip(tracks, fits, strict=True):
            if present and track.unseen(now) > FAINT_SECONDS:
                is_covered = np.any([specks.inside(box) for box in present], 0)
                fit[is_covered] /= 1 + FADING * track.unseen(now) ** 2
        owned = np.array([*fits, np.full(count, STRANGER)])
        owned *= specks.weights / owned.sum(0)
        self._inside = np.reshape(
            [specks.inside(each.box) for each in divers], (len(divers), count)
        )
        masses = self._inside @ owned.T + 1e-3
        # For each box and owner: how much of the box is theirs, and how much of them is in it.
        self.shares = masses / masses.sum(1, keepdims=True)
        self.held = masses / (owned.sum(1) + 1)
        self._strangers = owned[-1]
        self._surely = dict(zip(tracks, owned * (owned > specks.weights / 2), strict=False))

    def own(self, track: Track, row: int | None) -> Array:
        """Its weight of each speck, within that diver's box if it has one."""
        own = self._surely.get(track, self._strangers)
        return np.asarray(own if row is None else own * self._inside[row])


def _is_apart(box: Box, others: Sequence[Box]) -> bool:
    return all(overlap_of(box, other) < APART for other in others)


def _may_meet(boxes: Sequence[Box]) -> bool:
    return any(
        max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) < NEAR * max(size_of(a), size_of(b))
        for a, b in combinations(boxes, 2)
    )


class DiverTracker:
    """Ids count from 1 and are never reused. Tracks end when the stamps or the size jump."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._seen: set[Track] = set()  # in the latest frame
        self._last_id = self._stamp = 0
        self._shape: tuple[int, ...] = ()
        self._studied_at, self._is_alone = 0, False
        self._flow, self._meetings = Flow(GRID), Meetings()

    def lone_diver(self, stamp: int) -> Diver | None:
        """The only one in view until now, unless the frame of this stamp is due the whole work."""
        is_due = stamp <= self._stamp or (stamp - self._studied_at) / 1e9 >= STUDY_SECONDS
        return self._tracks[0].last if self._is_alone and not is_due else None

    def update(
        self, divers: Sequence[Diver], survey: Survey, stamp: int, least: float
    ) -> list[Diver]:
        """Those that continue a track, or whose score of `least` or more begins one, placed.

        `divers` come best first. A tracked diver's score falls only while their box is very faint.
        """
        now, step = stamp / 1e9, (stamp - self._stamp) / 1e9
        lone, self._is_alone = self.lone_diver(stamp), False
        if step < 0 or survey.picture.shape != self._shape:
            self._tracks, lone, step = [], None, 0
        elif step == 0:  # no track would ever grow old
            self._tracks = [each for each in self._tracks if each in self._seen]
        self._stamp, self._shape = stamp, survey.picture.shape
        self._tracks = [each for each in self._tracks if each.is_alive(now)][:MAX_TRACKS]
        for track in self._tracks:
            track.predict(now, step)
        if not divers:
            self._seen = set()
            return []
        if lone and shows_only(divers, lone, least):
            (track,), position = self._tracks, survey.position(divers[0], [])
            track.follow(replace(divers[0], position=position), now, is_alone=True)
            track.learn_range(None if position.is_estimate else position.range, step)
            self._is_alone = True
            return [track.last]
        fair = fair_boxes(divers, least)
        # Maps of range and speed are slow, and are needed only to part two divers.
        candidates = [each.box for each in divers if each.score >= min(TRIAL_SCORE, least)]
        ranges = speeds = None
        if _may_meet(candidates) or _may_meet([each.box for each in self._tracks]):
            ranges, speeds = survey.ranges(GRID), self._flow.speeds(survey.picture, now)
        specks = Specks.of(survey.picture, fair or [each.box for each in divers], ranges, speeds)
        claims = _Claims(specks, self._tracks, divers, now)
        rows = self._match(divers, claims, now)
        rows |= self._begin(divers, claims, list(rows.values()), now, least)
        self._seen = set(rows)
        self._learn(divers, rows, claims, survey, step)
        for track, row in rows.items():
            if track.last.track_id is None and divers[row].score >= least:
                self._last_id += 1
                track.last = replace(track.last, track_id=self._last_id)
        boxes = {track: divers[row].box for track, row in rows.items()}
        self._meetings.review(self._tracks, boxes, specks, now)
        seen = [track.last for track in rows if track.last.track_id]
        self._studied_at = stamp
        self._is_alone = len(self._tracks) == len(fair) == len(seen) == 1
        return seen

    def _learn(
        self,
        divers: Sequence[Diver],
        rows: dict[Track, int],
        claims: _Claims,
        survey: Survey,
        step: float,
    ) -> None:
        specks, now = claims.specks, self._stamp / 1e9
        boxes = {each: each.box for each in self._tracks}
        for track in self._tracks:
            own = claims.own(track, rows.get(track))
            metres = specks.median_range(own)
            if track in rows:
                others = [
                    box
                    for each, box in boxes.items()
                    if each is not track and share_in(track.box, box)
                ]
                diver, is_alone = divers[rows[track]], not others
                if metres and any(track.is_behind(each, 0) for each in self._tracks):
                    diver = replace(diver, box=specks.trimmed(diver.box, own))
                seen = [divers[row].box for each, row in rows.items() if each is not track]
                position = survey.position(diver, seen, metres)
                track.follow(replace(diver, position=position), now, is_alone)
                track.learn_colours(specks, own, others, now)
                if specks.log_ranges is None and not position.is_estimate:
                    metres = position.range
            else:
                track.coast([*rows], specks.centre(own), now, step)
            track.learn_range(metres, step)
            if specks.speeds is None:
                track.speed = None
            track.learn_speed(specks.median_speed(own), step)
        for track, other in permutations(self._tracks, 2):
            if other in rows and other.last.track_id:
                track.stay_behind(other)

    def _match(self, divers: Sequence[Diver], claims: _Claims, now: float) -> dict[Track, int]:
        """Each matched track's row of `divers`."""
        pairs, boxes = [], np.array([diver.box for diver in divers])
        for slot, track in enumerate(self._tracks):
            box, unseen = track.box, track.unseen(now)
            least_share = RETURN_SHARE if track.was_away(now) else MIN_OWN_SHARE
            overlaps = box_iou(boxes, np.array([box]))[:, 0]
            for row, diver in enumerate(divers):
                reach = (GATE + GATE_A_SECOND * unseen) * max(size_of(diver.box), size_of(box))
                if (
                    math.dist(centre_of(diver.box), centre_of(box)) <= reach
                    and claims.shares[row, slot] >= least_share
                    and (diver.score >= FAIR_SCORE or unseen <= FAINT_SECONDS)
                ):
                    fit = math.log(claims.shares[row, slot] * claims.held[row, slot])
                    pairs.append((min(unseen, 1) - fit - overlaps[row] - diver.score, row, slot))
        return {self._tracks[slot]: row for _, row, slot in match_greedily(pairs)}

    def _begin(
        self, divers: Sequence[Diver], claims: _Claims, matched: list[int], now: float, least: float
    ) -> dict[Track, int]:
        """A box that overlaps a tracked diver's is someone new only if it holds other specks."""
        begun: dict[Track, int] = {}
        for row, diver in enumerate(divers):
            taken = [*begun.values(), *([] if claims.shares[row, -1] > NEWCOMER_SHARE else matched)]
            boxes = [divers[each].box for each in taken]
            is_free = row not in matched and _is_apart(diver.box, boxes)
            if diver.score >= min(TRIAL_SCORE, least) and is_free:
                begun[Track(diver, now)] = row
        self._tracks += begun
        return begun
