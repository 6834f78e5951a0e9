"""Whose each hand is, and each diver's id and pose, from boxes alone."""

import math

import pytest

from dare_ros.divers.in_view import Diver, InView, RaisedHand, signers
from dare_ros.divers.poses import pose_of
from dare_ros.divers.tracker import DiverTracker
from dare_ros.stereo.position import Position

SIZE = (640, 480)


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


def follow(frames, rate=10):
    tracker = DiverTracker()
    return [
        tracker.update(divers, SIZE, index * 10**9 // rate, 0.5)
        for index, divers in enumerate(frames)
    ]


def ids(frames, rate=10):
    return [[diver.track_id for diver in seen] for seen in follow(frames, rate)]


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_a_track_outlasts_a_second_out_of_view_but_not_five(rate):
    leaving = [[diver_at(500 + 140 * index / rate)] for index in range(rate)]
    assert ids([*leaving, *[[]] * rate, [diver_at(600)]], rate)[-1] == [1]
    assert ids([*leaving, *[[]] * 5 * rate, [diver_at(600)]], rate)[-1] == [2]


def test_a_faint_box_continues_a_track_and_begins_none():
    faint = [diver_at(300, score=0.2)]
    assert ids([faint, faint]) == [[], []]
    (seen,) = follow([[diver_at(300)], faint, faint])[-1]
    assert (seen.track_id, seen.score > 0.5) == (1, True)


def test_a_diver_who_waits_behind_another_and_turns_back_keeps_their_id():
    near = diver_at(320, 2.2)
    coming = [[near, diver_at(x, 3.4)] for x in range(100, 260, 10)]
    found = ids([*coming, *[[near]] * 50, *[frame[::-1] for frame in coming[::-1]]])
    assert (found[0], found[40], found[-1]) == ([1, 2], [1], [2, 1])


def test_tracks_end_when_the_stamps_jump_back():
    tracker = DiverTracker()
    found = [tracker.update([diver_at(300)], SIZE, stamp, 0.5) for stamp in (10**9, 0)]
    assert [each.track_id for (each,) in found] == [1, 2]


@pytest.mark.parametrize(
    ("heading_at", "prone", "label"),
    [
        (lambda time: 0.8 * time, 0.02, "turning_vertically"),
        (lambda time: -0.8 * time, 0.98, "turning_horizontally"),
        (lambda time: math.pi, 0.02, "none"),
        (lambda time: math.pi, 0.98, "free_swim"),
        (lambda time: math.sin(2 * time), 0.02, "none"),
        (lambda time: math.pi * (int(3 * time) % 2), 0.02, "none"),
        (lambda time: 1.5 * min(time, 2), 0.02, "none"),
    ],
)
def test_a_turn_is_front_and_back_by_turns(heading_at, prone, label):
    headings = (heading_at(index / 10) for index in range(80))
    poses = [
        pose_of(*seen)
        for seen in follow([diver_at(300, facing=math.cos(h), prone=prone)] for h in headings)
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
