"""No message turns into a confirmation when one of its signs is missed, cut short or misread."""

from itertools import product

import pytest
from caddian.diver import UP_TWO, Diver

from benchmarks.commands.corrections import (
    PACES,
    Camera,
    beginnings,
    confirmation_outcomes,
    correction_outcomes,
)
from dare_ros.caddian.language import load_language
from dare_ros.caddian.reports import Refusal, State
from dare_ros.caddian.session import SessionSettings
from onboard_common.errors import InputError

CADDIAN = load_language()


def language_with(tmp_path, confirm):
    (tmp_path / "own.yaml").write_text(f"# ours\nconfirm: {confirm}\n")
    return str(tmp_path / "own.yaml")


def test_the_beginnings_are_those_of_every_kind_of_message():
    found = beginnings(CADDIAN)
    assert {signs[1] for signs in found} == set(CADDIAN.orders)
    assert {signs[2] for signs in found} == {*CADDIAN.digits, "here", "start_comm", "end_comm"}


def test_no_fault_of_any_sign_of_any_message_confirms():
    found = correction_outcomes(SessionSettings(), CADDIAN, Camera(10), PACES[:1], every_fault=True)
    assert (found["scenes"] > 1000, found["confirmed"]) == (True, 0)


def test_no_fault_that_leaves_only_the_confirmation_s_signs_confirms_at_any_pace():
    found = correction_outcomes(SessionSettings(), CADDIAN, Camera(10), PACES, every_fault=False)
    assert (found["scenes"] > 300, found["confirmed"]) == (True, 0)


@pytest.mark.parametrize("camera", [Camera(4), Camera(10, jitter=0.02), Camera(30)], ids=str)
def test_a_confirmation_at_the_taught_pace_is_accepted_after_a_message_at_any(camera):
    found = confirmation_outcomes(SessionSettings(), CADDIAN, camera)
    assert found["confirmed"] == found["scenes"] > 25


@pytest.mark.parametrize(
    ("first", "hidden", "last", "gap"), list(product((8, 15), (8, 15), (8, 15), (1, 3)))
)
@pytest.mark.parametrize("read_as", ["none", "start_comm", "end_comm"])
def test_an_uneven_correction_does_not_confirm(first, hidden, last, gap, read_as):
    diver = Diver(confirm=True).sign("start_comm boat end_comm").rest(1)
    diver.run(f"start_comm:{first} none:{gap} {read_as}:{hidden} none:{gap} end_comm:{last}")
    assert diver.rest(3).commands == []


def test_a_correction_whose_first_sign_is_partly_unseen_does_not_confirm():
    diver = Diver(5, confirm=True, in_view=(1,)).sign(UP_TWO).rest(1).run("start_comm:2")
    diver.in_view = ()
    diver.rest(0.6).in_view = (1,)
    assert diver.run("none:2 start_comm:6 none:1 end_comm:5").rest(3).commands == []


@pytest.mark.parametrize(("lost", "commands"), [(0.2, ["up 2 m"]), (0.3, []), (0.5, [])])
def test_frames_that_are_lost_just_before_the_end_sign_count_as_its_gap(lost, commands):
    diver = Diver(confirm=True).sign(UP_TWO).rest(1).run("start_comm:10 none:5").skip(lost)
    assert diver.run("end_comm:10").rest(3).commands == commands


def test_frames_that_are_lost_before_a_hold_do_not_make_it_too_long():
    diver = Diver(confirm=True).sign(UP_TWO).rest(1).skip(0.2)
    assert diver.run("start_comm:15 none:3 end_comm:10").rest(3).commands == ["up 2 m"]


def test_a_confirmation_needs_no_more_accepted_frames_than_any_other_sign():
    diver = Diver(confirm=True).sign(UP_TWO).rest(1)
    diver.show("start_comm", 0.9, 0.7).show("start_comm", 0.3).rest(0.3)
    assert diver.sign("end_comm").rest().commands == ["up 2 m"]


@pytest.mark.parametrize("confirm", ["ok", "[ok]", "start_comm ok", "[ok, boat]"])
def test_a_team_s_own_confirmation_replaces_the_usual_one(tmp_path, confirm):
    diver = Diver(confirm=True, language=language_with(tmp_path, confirm)).sign(UP_TWO)
    own = " ".join(diver.session.language.confirmation)
    assert diver.rest(1).session.status.text == f"up 2 m? Sign {own} to confirm"
    assert diver.sign("start_comm end_comm").outcome == ([], Refusal.GRAMMAR)
    assert diver.sign(own).outcome == ([], Refusal.GRAMMAR)
    assert diver.sign(UP_TWO).sign(own).rest().commands == ["up 2 m"]
    assert diver.session.status.state == State.ACCEPTED
    assert diver.sign(UP_TWO).rest(1).sign(f"{own} boat end_comm").rest().commands == ["up 2 m"]


def test_a_confirmation_sign_that_the_model_lacks_is_named(tmp_path):
    diver = Diver(confirm=True, language=language_with(tmp_path, "ok"))
    assert diver.session.confirmation_warning is None
    diver.show("none", 0.1, probabilities={"none": 1.0, "five": 0.0})
    assert diver.session.confirmation_warning == "only an operator can confirm: the model lacks ok"
    diver.show("none", 0.1, probabilities={"none": 1.0, "ok": 0.0})
    assert diver.session.confirmation_warning is None


@pytest.mark.parametrize(
    ("confirm", "complaint"),
    [
        ("boat", "a sign of its own"),
        ("start_comm", "a sign of its own"),
        ("[start_comm, here]", "a sign of its own"),
        ("[start_comm, boat, end_comm]", "ends every message"),
        ("[start_comm, ok, end_comm]", "ends every message"),
        ("five", "acts by itself"),
        ("None", "is no sign"),
        ("free_swim", "is no sign"),
        ("[ok, ok]", "the same sign twice"),
        ("[]", "from 1 to 3 signs"),
        ("", "from 1 to 3 signs"),
        ("{ok: 1}", "expected a list"),
    ],
)
def test_a_language_whose_confirmation_is_not_safe_is_refused(tmp_path, confirm, complaint):
    with pytest.raises(InputError, match=f"line 2: confirm: .*{complaint}"):
        load_language(language_with(tmp_path, confirm))
