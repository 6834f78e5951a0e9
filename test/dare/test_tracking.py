"""Whose each hand is, and each diver's id and pose, from boxes and plain blocks."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from dare_ros.divers.flow import Flow
from dare_ros.divers.in_view import Diver, InView, RaisedHand, share_in, signers
from dare_ros.divers.meetings import Meetings
from dare_ros.divers.poses import pose_of
from dare_ros.divers.specks import Specks
from dare_ros.divers.track import Track
from dare_ros.divers.tracker import DiverTracker
from dare_ros.signs.crops import union
from dare_ros.stereo.position import Position

WATER, BLACK, RED = (200, 150, 50), (20, 20, 20), (20, 20, 140)


def diver_at(x, metres=2.5, score=0.9, **fields):
    half, head = 200 / metres, 65 / metres
    top = 240 - 2 * half
    return Diver(
        (x - half, top, x + half, 240 + 2 * half),
        score,
        (x - head, top, x + head, top + 2 * head),
        position=Position(range=metres),
        **fields,
    )


class Blocks:
    """Stands in for a Survey: each diver is a block of one colour at their range."""

    def __init__(self, divers, colours=None):
        self.picture = np.full((480, 640, 3), WATER, np.uint8)
        self._ranges = np.full((480, 640), 9.0)
        for diver in sorted(divers, key=lambda each: -each.position.range):
            x0, y0, x1, y1 = np.clip(diver.box, 0, None).astype(int)
            self.picture[y0:y1, x0:x1] = (colours or {}).get(diver.position.range, BLACK)
            self._ranges[y0:y1, x0:x1] = diver.position.range
        self._is_stereo = not colours

    def ranges(self, size):
        return cv2.resize(self._ranges, size, interpolation=0) if self._is_stereo else None

    def position(self, diver, others, metres=None):
        return Position(range=metres or diver.position.range) if self._is_stereo else Position()


def follow(frames, rate=10, boxed=list, colours=None):
    tracker = DiverTracker()
    return [
        tracker.update(boxed(divers), Blocks(divers, colours), index * 10**9 // rate, 0.5)
        for index, divers in enumerate(frames)
    ]


def ids(frames, rate=10):
    return [[diver.track_id for diver in seen] for seen in follow(frames, rate)]


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_a_track_outlasts_a_second_out_of_view_but_not_five(rate):
    leaving = [[diver_at(500 + 140 * index / rate)] for index in range(rate)]
    assert ids([*leaving, *[[]] * rate, [diver_at(600)]], rate)[-1] == [1]
    assert ids([*leaving, *[[]] * 5 * rate, [diver_at(600)]], rate)[-1] == [2]


@pytest.mark.parametrize(("metres", "track_id"), [(2.5, 1), (2.4, 2)], ids=["same", "red"])
def test_one_in_other_colours_does_not_inherit_an_absent_diver_s_id(metres, track_id):
    frames = [*[[diver_at(300)]] * 10, *[[]] * 10, [diver_at(330, metres)]]
    assert [each.track_id for each in follow(frames, colours={2.4: RED})[-1]] == [track_id]


def test_flow_gives_a_block_s_speed_and_leaves_the_water_still():
    random = np.random.default_rng(0)
    water, suit = (cv2.resize(random.integers(0, 255, (30, 40, 3), "u1"), (640, 480)) for _ in "ab")
    flow = Flow((80, 60))
    for index in range(4):
        picture = water.copy()
        picture[160:320, 200 + 4 * index :][:, :200] = suit[:160, :200]
        speeds = flow.speeds(picture, index / 30)
        assert (speeds is None) == (index < 3)
    assert np.median(speeds[24:36, 30:46]) == pytest.approx(120 / 640, rel=0.15)
    assert np.abs(np.median(speeds[:15])) < 0.01


@pytest.mark.parametrize(("red_at", "left_id"), [(100, 1), (540, 2)], ids=["kept", "swapped"])
def test_two_who_have_parted_get_their_ids_back_by_their_colours(red_at, left_id):
    def specks(*divers):
        return Specks.of(Blocks(divers, {2.4: RED}).picture, [each.box for each in divers])

    red = diver_at(300, 2.4, track_id=1)
    left, right = tracks = [Track(red, 0), Track(diver_at(340, track_id=2), 0)]
    left.learn_colours(before := specks(red), before.weights, [], 0)
    meetings, after = Meetings(), specks(diver_at(red_at, 2.4), diver_at(640 - red_at))
    meetings.review(tracks, {}, before, 0)
    left.follow(diver_at(100), 1, True)
    right.follow(diver_at(540), 1, True)
    for now in (1.0, 1.1, 1.2):
        meetings.review(tracks, {each: each.box for each in tracks}, after, now)
    assert (left.last.track_id, right.last.track_id) == (left_id, 3 - left_id)


def test_a_faint_box_continues_a_track_and_begins_none():
    faint = [diver_at(300, score=0.2)]
    assert ids([faint, faint]) == [[], []]
    (seen,) = follow([[diver_at(300)], faint, faint])[-1]
    assert (seen.track_id, seen.score > 0.5) == (1, True)


def test_a_diver_who_waits_behind_another_and_turns_back_keeps_their_id():
    near = diver_at(320, 2.2)
    coming = [[near, diver_at(x, 3.4)] for x in range(100, 260, 10)]
    found = follow([*coming, *[[near]] * 50, *[frame[::-1] for frame in coming[::-1]]])
    boxes = [{diver.track_id: diver.box for diver in seen} for seen in found]
    assert boxes[0] == boxes[-1] == {1: near.box, 2: coming[0][1].box}
    assert boxes[40] == {1: near.box}


def one_box_around(divers):
    """As the detector does with two who overlap."""
    first, second = divers
    if not share_in(first.box, second.box):
        return divers
    return [replace(first, box=union([first.box, second.box]))]


@pytest.mark.parametrize("colours", [None, {1.6: RED}], ids=["by range", "by colour"])
def test_two_who_meet_in_one_box_and_turn_back_keep_their_ids(colours):
    meeting = [[diver_at(130 + 6 * step, 1.6), diver_at(520 - 6 * step, 2.6)] for step in range(33)]
    found = follow([*meeting, *meeting[::-1]], boxed=one_box_around, colours=colours)
    assert {diver.track_id: diver.box[0] < 320 for diver in found[-1]} == {1: True, 2: False}
    assert [diver.track_id for diver in found[32]] == [1]


def test_one_who_swims_in_before_another_does_not_take_their_id():
    frames = [[diver_at(320, 2.6), diver_at(x, 1.5, score=0.55)] for x in range(200, 330, 10)]
    alone, covered = [[frames[0][0]]] * 5, [[frames[-1][1]]] * 5
    found = follow([*alone, *frames, *covered])
    assert [(diver.track_id, round(diver.position.range, 1)) for diver in found[-1]] == [(2, 1.5)]


def test_a_diver_is_followed_under_stamps_that_stand_still():
    tracker, path = DiverTracker(), [[diver_at(x)] for x in range(100, 540, 20)]
    found = [tracker.update(divers, Blocks(divers), 0, 0.5) for divers in path]
    assert {each.track_id for (each,) in found} == {1}


@pytest.mark.parametrize("seconds", [1, 3600])
def test_tracks_end_when_the_stamps_jump_back(seconds):
    tracker, divers = DiverTracker(), [diver_at(300)]
    found = [tracker.update(divers, Blocks(divers), stamp, 0.5) for stamp in (seconds * 10**9, 0)]
    assert [each.track_id for (each,) in found] == [1, 2]


def test_any_stamps_and_boxes_give_each_diver_one_id_and_a_finite_place():
    random, tracker, stamp = np.random.default_rng(0), DiverTracker(), 10**18
    for _ in range(150):
        places = random.uniform((-20, 0.8), (660, 9), (random.integers(4), 2))
        for _ in range(random.integers(1, 6)):
            stamp += int(random.choice([10**8] * 12 + [0, 1, -1, 10**9, 10**13, -(10**13)]))
            divers = [diver_at(x + random.normal(0, 9), metres) for x, metres in places]
            seen = tracker.update(divers, Blocks(divers), stamp, 0.5)
            assert len({each.track_id for each in seen}) == len(seen) <= len(divers)
            assert np.isfinite([(*each.box, each.position.range) for each in seen]).all()


@pytest.mark.parametrize(
    ("heading_at", "prone", "label"),
    [
        (lambda time: 0.8 * time, 0.02, "turning_vertically"),
        (lambda time: -0.8 * time, 0.98, "turning_horizontally"),
        (lambda time: math.pi, 0.02, "none"),
        (lambda time: math.pi, 0.98, "free_swim"),
        (lambda time: math.sin(2 * time), 0.02, "none"),
        (lambda time: math.pi * (int(3 * time) % 2), 0.02, "none"),
        (lambda time: math.pi - abs(math.pi - 0.8 * time), 0.02, "none"),
        (lambda time: 1.5 * min(time, 2), 0.02, "none"),
    ],
)
def test_a_turn_goes_all_the_way_round(heading_at, prone, label):
    headings = (heading_at(index / 10) for index in range(80))
    poses = [
        pose_of(*seen)
        for seen in follow(
            [diver_at(300, heading=(math.cos(h), math.sin(h)), prone=prone)] for h in headings
        )
    ]
    assert (poses[-1].label, poses[-1].score > 0.9) == (label, True)
    assert not poses[0].label.startswith("turning")


def hand_at(x, side=40):
    return RaisedHand((x - side / 2, 110, x + side / 2, 110 + side), 0.8)


def test_each_hand_goes_to_the_diver_whom_it_fits():
    left, right = diver_at(200), diver_at(360)
    found = signers(InView([left, right], raised=[hand_at(x) for x in (150, 400, 600)]))
    assert [(each.diver, each.is_contested) for each in found] == [
        (left, False),
        (right, False),
        (None, False),
    ]
    assert signers(InView([left, right], raised=[hand_at(280)]))[0].is_contested


def test_a_whole_diver_is_nobody_s_hand():
    far = diver_at(300, 8)
    assert signers(InView([far], raised=[RaisedHand(far.box, 0.9)]))[0].diver is None
