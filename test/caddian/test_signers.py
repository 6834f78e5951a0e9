"""A message belongs to one diver, and anyone may stop."""

import pytest
from caddian.diver import UP_TWO, Diver

from dare_ros.caddian.reports import Command, Refusal, State


def two_divers(**parameters):
    return Diver(in_view=(1, 2), **parameters)


@pytest.mark.parametrize("first", [1, 2])
def test_either_diver_may_send_a_message_and_then_the_other(first):
    pair = two_divers().by(first).sign(UP_TWO).rest()
    assert pair.by(3 - first).sign("start_comm boat end_comm").outcome[0] == ["up 2 m", "boat"]


def test_a_command_names_the_diver_who_gave_it():
    pair = two_divers(confirm=True).by(2).sign("start_comm here end_comm").rest()
    pair.sign("start_comm end_comm").rest()
    pair.others = {1: "five"}
    pair.rest(2)
    sent = [each for each in pair.reports if isinstance(each, Command)]
    assert [(each.orders[0].action, each.diver_id) for each in sent] == [("here", 2), ("stop", 1)]


def test_a_second_diver_cannot_add_to_a_message_or_finish_it():
    pair = two_divers().sign("start_comm up one").by(2).sign("two num_delimiter end_comm")
    assert pair.outcome[0] == []
    assert pair.by(1).sign("num_delimiter end_comm").outcome[0] == ["up 1 m"]


def test_only_the_diver_who_signed_a_message_confirms_it():
    pair = two_divers(confirm=True).sign(UP_TWO).rest().by(2).sign("start_comm end_comm").rest()
    assert (pair.commands, pair.session.status.state) == ([], State.CONFIRMING)
    assert pair.by(1).sign("start_comm end_comm").outcome[0] == ["up 2 m"]


def test_the_tail_of_a_message_that_began_during_another_s_is_not_believed():
    pair = two_divers()
    pair.others = {2: "carry"}
    pair.sign("start_comm boat end_comm").rest(2)
    pair.others = {}
    assert pair.by(2).sign("start_comm photo end_comm").outcome[0] == ["boat"]
    assert pair.rest(6).sign("start_comm photo end_comm").outcome[0] == ["boat", "photo"]


def test_a_nearer_diver_who_signs_too_does_not_drown_the_message():
    pair = two_divers().sign("start_comm").by(2)
    for sign in ("boat", "none", "end_comm"):
        pair.others = {1: sign}
        pair.show("three", 1)
    pair.others = {}
    assert pair.outcome[0] == ["boat"]


def test_anyone_may_stop_even_while_another_signs():
    pair = two_divers().sign("start_comm up")
    pair.others = {2: "five"}
    assert pair.sign("two num_delimiter end_comm").outcome[0] == ["stop"]


def test_a_hand_that_could_be_either_diver_s_adds_nothing_but_may_stop():
    pair = two_divers().sign("start_comm").by(0).sign("boat").by(1).sign("end_comm")
    assert pair.outcome == ([], Refusal.UNCLEAR_SIGN)
    assert pair.by(0).show("five", 2).commands == ["stop"]


@pytest.mark.parametrize(("unseen", "commands"), [(0.4, ["up 1 m"]), (1.5, [])])
def test_a_diver_out_of_view_may_have_shown_a_sign(unseen, commands):
    diver = Diver(in_view=(1,)).sign("start_comm up one")
    diver.in_view = ()
    diver.rest(unseen).in_view = (1,)
    assert diver.sign("num_delimiter end_comm").outcome[0] == commands


def test_a_bystander_s_doubtful_hand_does_not_take_the_turn():
    pair = two_divers().by(2).show("boat", 0.1, 0.3).rest(0.5)
    assert pair.by(1).sign(UP_TWO).outcome[0] == ["up 2 m"]


def test_a_diver_who_returns_with_a_new_id_cannot_confirm_but_may_sign_again():
    diver = Diver(in_view=(1,), confirm=True).sign(UP_TWO).rest()
    diver.in_view = (2,)
    assert diver.by(2).rest(4).sign("start_comm end_comm").outcome[0] == []
    assert diver.sign(UP_TWO).rest().sign("start_comm end_comm").outcome[0] == ["up 2 m"]


@pytest.mark.parametrize("returns_as", [1, 2])
@pytest.mark.parametrize("unseen", [1, 6, 30])
def test_time_out_of_view_is_no_rest(unseen, returns_as):
    for first_part in ("", "start_comm boat"):  # it is signed unseen, or in view
        diver = Diver(in_view=(1,)).sign(first_part)
        diver.in_view = ()
        diver.rest(unseen).in_view = (returns_as,)
        assert diver.by(returns_as).rest(1).sign("start_comm here end_comm").outcome[0] == []
        assert diver.sign(UP_TWO).outcome[0] == ["up 2 m"]


@pytest.mark.parametrize(("unseen", "glimpses"), [(0.8, 1), (11, 1), (0.5, 10)])
def test_a_message_that_waits_does_not_outlive_an_absence(unseen, glimpses):
    diver = Diver(in_view=(1,), confirm=True).sign(UP_TWO).rest()
    for _ in range(glimpses):
        diver.in_view = ()
        diver.rest(unseen).in_view = (1,)
        diver.rest(0.1)
    assert (diver.session.confirm(), diver.session.status.refusal) == (None, Refusal.CAMERA_GAP)
    assert diver.rest(6).sign("start_comm end_comm").outcome[0] == []


def test_a_newcomer_is_not_ready_because_another_diver_rested():
    pair = Diver(in_view=(1,))
    pair.in_view = (1, 2)
    assert pair.by(2).rest(1).sign("start_comm here end_comm").outcome == ([], Refusal.NOT_READY)


@pytest.mark.parametrize("in_view", [(), (1,), (1, 2)])
def test_nobody_s_hand_cannot_command(in_view):
    pair = two_divers()
    pair.in_view = in_view
    assert pair.by(0).rest(6).sign(UP_TWO).outcome[0] == []
