"""The session: confirmation, stop, and the statuses that tell of them."""

import math
from types import SimpleNamespace

import pytest
from caddian.diver import UP_TWO, Diver

from dare_ros.caddian import signers
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.reports import Cause, Refusal, State, Status
from dare_ros.caddian.session import SessionSettings

PHOTO_HERE = "start_comm photo here end_comm"
CONFIRMATION = "start_comm end_comm"


def waiting(rate=10):
    """Return a diver whose message has been read back."""
    diver = Diver(rate, confirm=SessionSettings().confirm).sign(PHOTO_HERE).rest(1)
    status = diver.session.status
    assert (diver.commands, status.state, status.read_back) == ([], State.CONFIRMING, "photo here")
    return diver


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_the_empty_message_and_a_rest_confirm_once(rate):
    diver = waiting(rate).sign(CONFIRMATION)
    assert diver.commands == []
    assert diver.rest(1).commands == ["photo here"]
    assert diver.sign(CONFIRMATION).outcome == (["photo here"], Refusal.GRAMMAR)


def test_a_new_message_replaces_the_one_that_waits():
    diver = waiting().sign("start_comm boat end_comm").sign(CONFIRMATION).rest()
    assert diver.commands == ["boat"]


@pytest.mark.parametrize(
    "accident",
    [
        lambda diver: diver.run("start_comm:6 end_comm:5 none:5").sign("boat end_comm"),
        lambda diver: diver.run("start_comm:10 end_comm:10"),
        lambda diver: diver.run("start_comm:10 none:1 end_comm:3"),
        lambda diver: diver.run("start_comm:3 none:4 end_comm:10"),
        lambda diver: diver.sign(f"{CONFIRMATION} boat end_comm"),
        lambda diver: diver.sign(CONFIRMATION).sign("boat", 0.3),
        lambda diver: diver.sign("start_comm").rest(4).sign("end_comm"),
        lambda diver: diver.sign("start_comm").rest(1.2).sign("end_comm"),
        lambda diver: diver.sign("start_comm").show("stop", 2).sign("end_comm"),
        lambda diver: diver.sign("start_comm").sign("boat", 0.6).sign("end_comm"),
        lambda diver: diver.sign("start_comm boat end_comm", 0.7).rest().sign(CONFIRMATION),
        lambda diver: diver.sign("start_comm boat end_comm", 0.2).rest(8).sign(CONFIRMATION),
        lambda diver: diver.sign("wave").rest(8).sign(CONFIRMATION),
        lambda diver: diver.sign(CONFIRMATION, 0.7),
        lambda diver: diver.rest(31).sign(CONFIRMATION),
        lambda diver: diver.skip(3).rest(6).sign(CONFIRMATION),
    ],
)
def test_nothing_else_confirms(accident):
    diver = accident(waiting()).rest(6)
    assert diver.commands == []
    assert diver.session.status.read_back != "photo here"


def test_an_operator_cannot_confirm_while_the_camera_is_silent():
    assert waiting().session.confirm(idle_seconds=1)
    diver = waiting()
    assert not diver.session.confirm(idle_seconds=4)
    assert diver.outcome == ([], Refusal.CAMERA_GAP)


@pytest.mark.parametrize(
    "signing",
    [
        lambda diver: diver.show("start_comm", 0.6),
        lambda diver: diver.sign("start_comm").by(0).sign("end_comm").by(1),
        lambda diver: diver.by(0).sign("start_comm").by(1).rest(1),
    ],
)
def test_an_operator_cannot_confirm_what_the_diver_may_be_correcting(signing):
    diver = signing(Diver(confirm=True, in_view=(1,)).sign(PHOTO_HERE).rest(1))
    assert not diver.session.confirm()
    assert diver.rest(6).commands == []


def test_an_operators_click_does_not_spoil_the_divers_own_confirmation():
    diver = waiting().sign("start_comm")
    assert not diver.session.confirm()
    assert diver.sign("end_comm").rest().commands == ["photo here"]


def test_a_confirmation_that_is_signed_just_in_time_may_end_its_rest_after_the_timeout():
    assert waiting().rest(25.6).sign(CONFIRMATION).rest().commands == ["photo here"]


def test_every_frame_since_the_message_is_checked_however_many_there_are(monkeypatch):
    monkeypatch.setattr(signers, "KEPT_FRAMES", 70)
    diver = Diver(confirm=True, in_view=(1,)).sign(PHOTO_HERE).rest(1)
    diver.in_view = ()
    diver.rest(0.6).in_view = (1,)
    assert diver.rest(8).sign(CONFIRMATION).outcome == ([], Refusal.UNCLEAR_SIGN)


def test_a_late_click_does_not_release_the_next_message():
    diver = waiting()
    first = diver.session.status.message_id
    second = diver.sign(UP_TWO).session.status.message_id
    assert not diver.session.confirm(first)
    assert diver.session.confirm(second)
    assert diver.rest().commands == ["up 2 m"]


@pytest.mark.parametrize("rate", [5, 10, 30])
@pytest.mark.parametrize(
    ("before", "hold"),
    [
        (lambda rate: Diver(rate, rest=0.4), 1.5),
        (Diver, 1.5),
        (waiting, 1.5),
        (lambda rate: Diver(rate).sign("start_comm"), 1.5),
        (lambda rate: Diver(rate).sign("start_comm up two num_delimiter"), 1.5),
        (lambda rate: Diver(rate).sign("boat"), 1.5),
        (lambda rate: Diver(rate).sign("start_comm up up").rest(6), 1.5),
        (lambda rate: Diver(rate).sign("start_comm up"), 4),
        (lambda rate: Diver(rate).sign("start_comm up one"), 4),
        (lambda rate: Diver(rate).sign("start_comm up up"), 4),
    ],
)
def test_an_open_palm_stops_from_any_state_once_a_showing(before, hold, rate):
    diver = before(rate)
    began = diver.time
    diver.show("five", 6).run("four:1").show("five", 6)
    assert (diver.commands, diver.session.status.state) == (["stop"], State.STOPPED)
    assert hold - 0.01 <= diver.sent_at[0] - began <= hold + 0.3
    assert not diver.session.confirm()
    assert diver.rest(0.6).show("five", 1.8).commands == ["stop"] * 2


def test_a_stop_outlasts_misreads_and_drops_the_tail():
    diver = Diver().sign("start_comm boat").run("five:3 four:2 five:2 none:4 five:6 none:5")
    assert diver.sign("start_comm here end_comm").rest().commands == ["stop"]
    assert diver.sign(UP_TWO).commands == ["stop", "up 2 m"]


@pytest.mark.parametrize(
    ("rate", "runs"),
    [
        (4, "five:2 four:2 five:2"),
        (10, "five:4 four:6 five:5"),
        (10, "five:1 four:5 five:9"),
        (10, "four:5 five:15"),
    ],
)
def test_a_palm_that_is_often_read_as_another_digit_stops_on_time(rate, runs):
    assert Diver(rate).run(runs).commands == ["stop"]


def test_a_slow_five_in_a_number_is_a_digit():
    diver = Diver().sign("start_comm up").show("five", 3.5).rest(0.5)
    assert diver.sign("num_delimiter end_comm").rest().commands == ["up 5 m"]


def statuses(diver):
    return [each for each in diver.reports if isinstance(each, Status)]


@pytest.mark.parametrize("owner", [0, 1, 2])
def test_a_plain_stop_and_the_end_sign_after_it_are_no_refusal(owner):
    diver = Diver(in_view=(1, 2)).by(owner).show("five", 2).rest(1).by(1).sign("end_comm").rest(1)
    assert [each.cause for each in statuses(diver)[2:]] == [Cause.STOP, Cause.READY]
    assert (diver.commands, diver.session.status.stop_in_force) == (["stop"], True)
    assert not diver.sign(UP_TWO).session.status.stop_in_force


def test_a_correction_whose_scores_are_no_numbers_still_drops_the_message_that_waits():
    diver = waiting(5).show("start_comm", 0.8, math.nan).rest(1.6).show("end_comm", 1, math.inf)
    assert not diver.rest().session.confirm()


def test_a_palm_too_brief_to_stop_still_drops_the_message_that_waits():
    diver = waiting().show("five", 1.2)
    assert not diver.session.confirm()
    assert waiting().show("five", 1.2).rest(6).sign(CONFIRMATION).outcome[0] == []


@pytest.mark.parametrize(("score", "commands"), [(0.4, ["stop"]), (0.2, []), (math.nan, [])])
def test_a_steady_palm_stops_without_being_accepted(score, commands):
    assert Diver(in_view=(1,)).by(0).show("five", 1.6, score).commands == commands


def test_a_palm_stops_while_its_track_id_changes_on_every_frame():
    diver = Diver(in_view=(1,))
    for track_id in range(2, 18):
        diver.in_view = (track_id,)
        diver.by(track_id).show("five", 0.1)
    assert diver.commands == ["stop"]


@pytest.mark.parametrize("owner", [0, 1])
@pytest.mark.parametrize("strays", ["five", "five boat", "boat five", "boat five up"])
def test_a_palm_stops_among_any_other_hands_without_a_diver(owner, strays):
    entries = [
        SimpleNamespace(diver_id=0, label=label, score=0.45, accepted=False)
        for label in strays.split()
    ]
    divers = signers.VisibleDivers.of(SimpleNamespace(diver_id=owner, divers=entries))
    session = Diver(rest=0).session
    for frame in range(16):
        session.update(frame * 10**8, FrameLabels("carry", 0.95, True), divers)
    assert session.status.stop_in_force


def test_a_buddy_s_palm_neither_waits_for_a_number_nor_hides_another_palm():
    pair = Diver(in_view=(1, 2)).sign("start_comm up")
    pair.others = {2: "five"}
    assert pair.show("five", 1.6).commands == ["stop"]
    assert pair.rest(2).show("five", 1.6).commands == ["stop"] * 2


def test_a_status_has_the_times_of_its_own_signs():
    diver = Diver(confirm=True).sign(f"{PHOTO_HERE} {CONFIRMATION}").rest(1)
    diver.sign("start_comm down boat end_comm").rest(1)
    found = {
        each.cause: tuple(round(stamp / 1e9, 1) for stamp in (*each.signing, *each.fault))
        for each in statuses(diver)
    }
    assert found[Cause.MESSAGE] == (106.1, 111.5, 0, 0)
    assert found[Cause.RESTED] == (106.1, 114.5, 0, 0)
    assert found[Cause.INTERRUPTED][::2] == (116.1, 119.1)
    assert found[Cause.TAIL_ENDED][:2] == (116.1, 121.5)
