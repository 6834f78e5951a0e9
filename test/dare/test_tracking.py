"""Whose each hand is, and each diver's id, range and pose, from boxes and plain blocks."""

import math
from dataclasses import replace

import numpy as np
import pytest

from dare_ros.divers.apparent_size import depth_from_size
from dare_ros.divers.boxes import share_in
from dare_ros.divers.findings import Diver, InView, Position, RaisedHand
from dare_ros.divers.hand_assignment import signers
from dare_ros.divers.tracker import DiverTracker
from dare_ros.signs.crops import union
from dare_ros.signs.poses import pose_of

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


def picture_of(divers, colours=None):
    """Each diver is a block. `colours` gives some of them a colour, by their range."""
    picture = np.full((480, 640, 3), WATER, np.uint8)
    for diver in sorted(divers, key=lambda each: -each.position.range):
        x0, y0, x1, y1 = np.clip(diver.box, 0, None).astype(int)
        picture[y0:y1, x0:x1] = (colours or {}).get(diver.position.range, BLACK)
    return picture


def follow(frames, rate=10, detect=list, colours=None):
    tracker = DiverTracker()
    return [
        tracker.update(detect(divers), picture_of(divers, colours), index * 10**9 // rate, 0.5)
        for index, divers in enumerate(frames)
    ]


def ids(frames, rate=10):
    return [[diver.track_id for diver in seen] for seen in follow(frames, rate)]


def ids_from_left(seen):
    return [diver.track_id for diver in sorted(seen, key=lambda each: each.box[0])]


def with_one_camera(divers):
    return [replace(each, position=Position()) for each in divers]


def merging(divers):
    """As the detector does with two who overlap."""
    first, second = divers
    if share_in(second.box, first.box) < 0.5:
        return divers
    return [replace(first, box=union([first.box, second.box]))]


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_a_track_outlasts_a_second_out_of_view_but_not_five(rate):
    leaving = [[diver_at(500 + 140 * index / rate)] for index in range(rate)]
    assert ids([*leaving, *[[]] * rate, [diver_at(600)]], rate)[-1] == [1]
    assert ids([*leaving, *[[]] * 5 * rate, [diver_at(600)]], rate)[-1] == [2]


@pytest.mark.parametrize(("metres", "track_id"), [(2.5, 1), (2.4, 2)], ids=["same", "red"])
def test_one_in_other_colours_does_not_inherit_an_absent_diver_s_id(metres, track_id):
    frames = [*[[diver_at(300)]] * 10, *[[]] * 10, [diver_at(330, metres)]]
    assert [each.track_id for each in follow(frames, colours={2.4: RED})[-1]] == [track_id]


def test_a_faint_box_bridges_one_frame_and_begins_no_track():
    faint = [diver_at(300, score=0.31)]
    assert ids([faint, faint]) == [[], []]
    (seen,) = follow([[diver_at(300)], faint])[-1]
    assert (seen.track_id, seen.score > 0.5) == (1, True)


def test_a_box_near_the_threshold_is_listed_but_has_no_id_until_it_once_scores_well():
    weak, strong = [diver_at(300, score=0.55)], [diver_at(300)]
    assert ids([*[weak] * 50, strong, weak, weak]) == [*[[None]] * 50, [1], [1], [1]]


@pytest.mark.parametrize("rate", [3, 10, 30])
def test_a_ghost_soon_loses_the_score_and_then_the_id(rate):
    ghost = [diver_at(300, score=0.31)]
    found = follow([[diver_at(300)], *[ghost] * 8 * rate, [diver_at(300)]], rate)
    assert all(each.score < 0.5 for seen in found[math.ceil(0.2 * rate) : -1] for each in seen)
    assert (found[-2], found[-1][0].track_id) == ([], 2)


def test_one_wrong_range_does_not_cost_the_id():
    wrong = replace(diver_at(300), position=Position(range=9))
    assert ids([*[[diver_at(300)]] * 5, [wrong], [diver_at(300)]])[-2:] == [[1], [1]]


def test_a_diver_who_waits_behind_another_and_turns_back_keeps_their_id():
    near = diver_at(320, 2.2)
    coming = [[near, diver_at(x, 3.4)] for x in range(100, 260, 10)]
    found = follow([*coming, *[[near]] * 50, *[frame[::-1] for frame in coming[::-1]]])
    boxes = [{diver.track_id: diver.box for diver in seen} for seen in found]
    assert boxes[0] == boxes[-1] == {1: near.box, 2: coming[0][1].box}
    assert boxes[40] == {1: near.box}


def meeting(near, far, turns_back):
    """Two who swim toward each other, and either pass or turn back."""
    steps = [*range(33), *(range(32, -1, -1) if turns_back else range(33, 66))]
    return [[diver_at(130 + 6 * step, near), diver_at(520 - 6 * step, far)] for step in steps]


@pytest.mark.parametrize("turns_back", [False, True])
@pytest.mark.parametrize("cue", ["range", "colour"])
def test_two_who_differ_keep_their_ids_through_a_crossing(cue, turns_back):
    if cue == "range":
        found = follow(meeting(2.5, 3.3, turns_back), detect=merging)
    else:
        frames = meeting(2.4, 2.5, turns_back)
        found = follow(frames, detect=lambda d: with_one_camera(merging(d)), colours={2.4: RED})
    assert ids_from_left(found[-1]) == ([1, 2] if turns_back else [2, 1])


@pytest.mark.parametrize("turns_back", [False, True])
def test_two_who_look_alike_get_new_ids_after_a_crossing(turns_back):
    found = follow(meeting(2.4, 2.5, turns_back), detect=lambda d: with_one_camera(merging(d)))
    assert ids_from_left(found[0]) == [1, 2]
    assert ids_from_left(found[32]) == [None]
    assert {each.track_id for seen in found[33:] for each in seen} == {None, 3, 4}


def test_two_who_look_alike_keep_their_ids_while_they_hover_side_by_side():
    found = follow([[diver_at(250), diver_at(390)]] * 30, detect=with_one_camera)
    assert {tuple(ids_from_left(seen)) for seen in found} == {(1, 2)}


def test_one_who_swims_in_before_another_does_not_take_their_id():
    frames = [[diver_at(320, 2.6), diver_at(x, 1.5, score=0.65)] for x in range(200, 330, 10)]
    alone, covered = [[frames[0][0]]] * 5, [[frames[-1][1]]] * 5
    found = follow([*alone, *frames, *covered])
    assert [(diver.track_id, round(diver.position.range, 1)) for diver in found[-1]] == [(2, 1.5)]


def test_a_diver_is_followed_under_stamps_that_stand_still():
    tracker, path = DiverTracker(), [[diver_at(x)] for x in range(100, 540, 20)]
    found = [tracker.update(divers, picture_of(divers), 0, 0.5) for divers in path]
    assert {each.track_id for (each,) in found} == {1}


@pytest.mark.parametrize("seconds", [1, 3600])
def test_tracks_end_when_the_stamps_jump_back(seconds):
    tracker, divers = DiverTracker(), [diver_at(300)]
    found = [tracker.update(divers, picture_of(divers), at, 0.5) for at in (seconds * 10**9, 0)]
    assert [each.track_id for (each,) in found] == [1, 2]


def test_any_stamps_and_boxes_list_each_sure_diver_once_and_repeat_no_id():
    random, tracker, stamp = np.random.default_rng(0), DiverTracker(), 10**18
    for _ in range(150):
        places = random.uniform((-20, 0.8), (660, 9), (random.integers(4), 2))
        for _ in range(random.integers(1, 6)):
            stamp += int(random.choice([10**8] * 12 + [0, 1, -1, 10**9, 10**13, -(10**13)]))
            divers = [diver_at(x + random.normal(0, 9), metres) for x, metres in places]
            seen = tracker.update(divers, picture_of(divers), stamp, 0.5)
            named = [each.track_id for each in seen if each.track_id]
            assert len(set(named)) == len(named)
            assert sorted(each.box for each in seen) == sorted(each.box for each in divers)


@pytest.mark.parametrize(
    ("box", "prone", "metres"),
    [
        ((200, 150, 430, 380), 0.9, 3.0),
        ((200, 250, 430, 480), 0.9, 2.5),
        ((200, 250, 430, 480), 0.1, None),
        ((100, 420, 500, 480), 0.9, None),
        ((100, 0, 500, 480), 0.9, None),
    ],
    ids=["whole", "cut swimmer", "cut chest", "a fin at the edge", "overfills"],
)
def test_a_diver_with_no_head_in_view_gets_a_range_from_their_body(box, prone, metres):
    depth = depth_from_size(Diver(box, 0.9, prone=prone), 600, (640, 480))
    assert depth == (metres and pytest.approx(metres, rel=0.02))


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
        pose_of(*seen, threshold=0.5)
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
