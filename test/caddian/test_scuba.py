"""The language scuba: its messages, its long confirmation, and the choice of it by the model."""

from collections import Counter
from itertools import product

import pytest
from caddian.diver import Diver

from benchmarks.commands.corrections import Camera, confirmation_outcomes, correction_outcomes
from benchmarks.commands.scuba import MESSAGES, SCUBA
from benchmarks.safety.dive import dives
from benchmarks.safety.rules import WRONG_COMMAND
from dare_ros.caddian.confirmation import ConfirmationCheck
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import Grammar, GrammarError, Limits, read_back
from dare_ros.caddian.language import choose_language, load_language
from dare_ros.caddian.reports import Refusal, State, Status
from dare_ros.caddian.session import SessionSettings
from dare_ros.caddian.signers import VisibleDivers
from onboard_common.errors import InputError

SCUBA_LABELS = ["none", "fist", *SCUBA.signs]
CADDIAN_LABELS = ["none", *load_language().signs]


def scuba_diver(**options):
    return Diver(**{"confirm": True, "language": "scuba", "in_view": (1,)} | options)


def confirmed(diver):
    """Confirm as taught, and return every command so far."""
    return diver.rest(2).show("ok", 3).rest(3).commands


def test_the_messages_are_a_direction_and_a_digit_or_up_and_down():
    grammar, valid = Grammar(SCUBA, Limits()), {}
    for signs in (each for length in range(5) for each in product(SCUBA.signs, repeat=length)):
        try:
            valid[signs] = read_back(grammar.parse(signs))
        except GrammarError:
            continue
    moves = product(("up", "down"), enumerate(("one", "two", "three", "four", "five"), 1))
    expected = {(way, digit, "ok"): f"{way} {metres} m" for way, (metres, digit) in moves}
    assert valid == expected | {("up", "down", "ok"): "follow_me"}
    assert set(MESSAGES) == set(valid)


@pytest.mark.parametrize("rate", [5, 10])
def test_four_signs_send_each_order(rate):
    diver = scuba_diver(rate=rate)
    for signs in MESSAGES:
        confirmed(diver.sign(" ".join(signs)))
    assert diver.commands == [read_back(Grammar(SCUBA, Limits()).parse(each)) for each in MESSAGES]


def test_no_fault_of_any_sign_of_any_message_confirms():
    paces = [(0.4, 0.0), (2.5, 2.0)]
    found = correction_outcomes(SessionSettings(), SCUBA, Camera(10), paces, every_fault=True)
    assert (found["scenes"] > 500, found["confirmed"]) == (True, 0)


def test_a_confirmation_as_taught_is_accepted_on_a_slow_camera():
    found = confirmation_outcomes(SessionSettings(), SCUBA, Camera(4))
    assert found["confirmed"] == found["scenes"] > 25


@pytest.mark.parametrize(
    "frames",
    [
        "none:20 ok:22",  # an everyday one
        "none:20 ok:14 none:5 ok:14",  # two of them
        "none:20 ok:10 none:20 ok:30",  # a long one after an everyday one
        "none:20 fist:30",
        "ok:60",  # the message's own, held on
        "ok:20 none:6 ok:40",  # and lost for a moment
        "ok:20 none:13 ok:40",
        "none:20 ok:30 none:20 two:10",
    ],
)
def test_nothing_but_a_long_ok_between_rests_confirms(frames):
    diver = scuba_diver().sign("down two").show("ok", 1.2)
    assert diver.session.status.state == State.CONFIRMING
    assert diver.run(frames).rest(4).commands == []


def test_a_long_ok_that_the_model_doubts_does_not_confirm():
    diver = scuba_diver().sign("down two ok").rest(2).show("ok", 1).show("ok", 3, score=0.6)
    assert diver.rest(4).outcome == ([], Refusal.UNCLEAR_SIGN)


def test_the_diver_is_told_to_rest_only_once_the_ok_is_long_enough():
    diver = scuba_diver().sign("down two ok").rest(2).show("ok", 2.3)
    assert diver.session.status.text == "down 2 m? Rest, then hold ok for over 2.5 s to confirm"
    assert diver.show("ok", 0.3).session.status.text == "down 2 m? Rest to send it"
    assert diver.rest(3).commands == ["down 2 m"]


def test_a_buddy_s_long_ok_does_not_confirm():
    assert confirmed(scuba_diver(in_view=(1, 2)).sign("down two ok").by(2)) == []


def test_fists_and_everyday_oks_are_no_errors():
    diver = scuba_diver().sign("ok ok").show("fist", 4).show("ok", 4).rest(1)
    diver.run("down:10 fist:5 two:10 fist:5 ok:10 fist:10")
    assert confirmed(diver) == ["down 2 m"]
    assert not any(isinstance(each, Status) and each.refusal for each in diver.reports)


@pytest.mark.parametrize("before", ["two", "up", "up two"])
def test_a_message_is_not_believed_straight_after_other_signing(before):
    diver = scuba_diver().sign(before).sign("down two ok")
    assert confirmed(diver) == []
    assert confirmed(diver.sign("down two ok")) == ["down 2 m"]


@pytest.mark.parametrize(("before", "seconds"), [("", 1.6), ("down", 2.1), ("down two", 1.6)])
def test_a_palm_stops(before, seconds):
    diver = scuba_diver().sign(before).show("five", seconds)
    assert diver.commands == ["stop"]
    assert confirmed(diver.sign("ok")) == ["stop"]


def test_an_accepted_hand_without_a_diver_can_only_stop():
    diver = scuba_diver(in_view=())
    diver._visible = lambda frame: VisibleDivers(0, {}, (FrameLabels(frame.label, 0.5, False),))
    assert confirmed(diver.sign("down two ok")) == []
    assert diver.show("five", 1.6).commands == ["stop"]


def test_random_faults_break_no_rule():
    counts = Counter()
    for referee in dives(600, 0, "scuba"):
        assert referee.violations == []
        counts += referee.counts
    assert min(counts["commands"], counts["palms"], counts["moving frames"] / 20) > 25


def test_the_referee_objects_if_any_ok_confirms(monkeypatch):
    monkeypatch.setattr(ConfirmationCheck, "_long_hold_problem", lambda *_: None)
    assert any(referee.counts[WRONG_COMMAND] for referee in dives(3000, 0, "scuba"))


def test_the_model_chooses_the_language_and_a_wrong_choice_is_refused():
    assert choose_language("", SCUBA_LABELS) == SCUBA
    assert choose_language("", CADDIAN_LABELS) == choose_language("", ["wave"]) == load_language()
    with pytest.raises(InputError, match="lacks end_comm, and reads the language scuba"):
        choose_language("caddian", SCUBA_LABELS)
    with pytest.raises(InputError, match="lacks ok, and reads the language caddian"):
        choose_language("scuba", CADDIAN_LABELS)


def own_language(tmp_path, text):
    (tmp_path / "own.yaml").write_text(f"base: scuba\n{text}\n")
    return str(tmp_path / "own.yaml")


def test_a_team_s_own_orders_on_the_base_of_scuba(tmp_path):
    orders = "orders: {photo: {signs: [snap, snap]}, area: {signs: [up, snap], numbers: 2}}"
    diver = scuba_diver(language=own_language(tmp_path, orders))
    confirmed(diver.sign("snap snap ok"))
    confirmed(diver.sign("up ok"))
    assert confirmed(diver.sign("up snap two three ok")) == ["photo", "area 2 m by 3 m"]


def test_a_team_s_own_confirmation_allows_shorter_messages(tmp_path):
    text = "orders: {home: {}}\nconfirm: clap\nconfirm_hold: 0"
    diver = scuba_diver(language=own_language(tmp_path, text))
    assert diver.sign("home ok clap").rest().commands == ["home"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("orders: {home: {}}", "orders: not safe, since `home ok` looks like the confirmation"),
        ("orders: {up: {numbers: 1, optional: true}}", "not safe, since `up ok`"),
        ("confirm_hold: 1", "confirm_hold: not safe, since ok ends every message"),
        ("confirm: fist", "fist is no sign"),
        ("confirm: two", "a sign of its own"),
        ("confirm: [clap, wave]", "only a confirmation of one sign"),
        ("confirm: [up, clap]\nconfirm_hold: 0", "up begins an order"),
        ("orders: {a: {signs: [up, up]}, b: {signs: [up, up]}}", "the same signs as a"),
        ("orders: {a: {signs: [up, two]}}", "two is already used for `digits`"),
        ("orders: {a: {signs: [up, up, up, up]}}", "at most 3 signs"),
    ],
)
def test_an_unsafe_or_unclear_file_is_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=f"line 2: .*{complaint}"):
        load_language(own_language(tmp_path, text))
