"""From frames to messages, with confirmation off so that it hides nothing."""

import gc
import math

import pytest
from caddian.diver import UP_TWO, Diver
from hypothesis import given, settings
from hypothesis import strategies as st

from dare_ros.caddian.decoder.evidence import Totals
from dare_ros.caddian.language import load_language
from dare_ros.caddian.reports import Command, Refusal, Sign, State, Status


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_each_message_is_one_command(rate):
    diver = Diver(rate).sign(UP_TWO)
    diver.sign("start_comm mosaic one one num_delimiter two num_delimiter end_comm")
    assert diver.show("end_comm", 5).rest().commands == ["up 2 m", "mosaic 11 m by 2 m"]
    assert diver.session.status.state == State.ACCEPTED


def test_each_held_sign_is_reported_once_and_the_status_follows():
    diver = Diver().run("start_comm:4 end_comm:1 start_comm:5 none:5").sign("boat end_comm").rest()
    signs = [each for each in diver.reports if isinstance(each, Sign)]
    assert [(each.label, each.start / 1e9, each.length, each.confidence) for each in signs] == [
        (label, pytest.approx(start), pytest.approx(1), pytest.approx(confidence))
        for label, start, confidence in (
            ("start_comm", 106.1, 0.855),
            ("boat", 107.6, 0.95),
            ("end_comm", 109.1, 0.95),
        )
    ]
    texts = [each.text for each in diver.reports if isinstance(each, Status)]
    assert texts[2:] == ["start_comm", "start_comm boat", "sent: boat"]


@pytest.mark.parametrize(("frames", "gap"), [(3, 0), (5, 3), (40, 0), (40, 20), (10, 30)])
def test_a_quick_diver_and_a_slow_one_are_both_understood(frames, gap):
    runs = " ".join(f"{sign}:{frames} none:{gap}" for sign in UP_TWO.split())
    assert Diver().run(runs).run(runs).rest().commands == ["up 2 m"] * 2


@pytest.mark.parametrize(
    "runs",
    [
        "two:5 five:1 two:5",
        "two:4 boat:2 two:4",
        "two:4 three:2 two:5",
        "two:8 none:1 two:1",
        "two:5 none:2 two:5",
        "boat:1 two:10",
        "none:15 two:10",
        "none:80 two:10",
    ],
)
def test_brief_misreads_dropouts_and_pauses_are_outvoted(runs):
    diver = Diver().sign("start_comm up").run(f"{runs} none:5").sign("num_delimiter end_comm")
    assert diver.commands == ["up 2 m"]


@pytest.mark.parametrize("score", [0.3, 0.7])
def test_unaccepted_frames_inside_a_digit_do_not_make_it_two(score):
    diver = Diver().sign("start_comm mosaic").show("one", 0.4).show("one", 0.5, score)
    diver.show("one", 0.4).rest(0.5).sign("num_delimiter two num_delimiter end_comm")
    assert diver.commands == ["mosaic 1 m by 2 m"]


@pytest.mark.parametrize("sign", ["up", "num_delimiter", "end_comm"])
def test_a_long_dropout_is_bridged_in_a_sign_that_cannot_come_twice(sign):
    diver = Diver()
    for each in UP_TWO.split():
        diver.run(f"{each}:4 none:6 {each}:5 none:4" if each == sign else f"{each}:15 none:4")
    assert diver.rest().commands == ["up 2 m"]


@pytest.mark.parametrize(
    "sentence",
    [
        "start_comm up two two num_delimiter end_comm",  # 22 is past the limit
        "start_comm mosaic mosaic two num_delimiter two num_delimiter end_comm",  # a digit misread
        "start_comm here here end_comm",  # a start sign between them may have been missed
        "start_comm start_comm here end_comm",  # and so may an order
    ],
)
def test_two_whole_signs_are_not_joined_as_if_a_dropout_had_parted_them(sentence):
    assert Diver().sign(sentence).rest().commands == []


def test_a_faint_burst_of_another_sign_does_not_break_a_hold():
    diver = Diver().sign("start_comm up").show("two", 0.3).show("three", 0.6, 0.45)
    assert diver.show("two", 0.3).rest(0.5).sign("num_delimiter end_comm").commands == ["up 2 m"]


def test_unaccepted_frames_add_to_a_few_accepted_ones_and_lower_the_confidence():
    diver = Diver().sign("start_comm").show("boat", 0.8, 0.7).show("boat", 0.2).rest(0.5)
    assert diver.sign("end_comm").commands == ["boat"]
    assert [each.confidence for each in diver.reports if isinstance(each, Command)] == [
        pytest.approx(0.75)
    ]


@pytest.mark.parametrize(("rival", "commands"), [(0.01, ["up 2 m"]), (0.45, [])])
def test_the_runner_up_s_probability_counts(rival, commands):
    diver = Diver().sign("start_comm up").show("two", 1, 0.8, {"two": 0.55, "three": rival})
    diver.rest(0.5).sign("num_delimiter end_comm")
    assert diver.outcome == (commands, Refusal.NONE if commands else Refusal.UNCLEAR_SIGN)


@pytest.mark.parametrize(
    "runs",
    [
        "three:4 two:10",
        "one:10 none:1 one:10",
        "one:10 none:5 one:3",
        "one:10 none:20",
        "two:2 three:2 two:2 three:2 two:2",
        "one:10 up:2 boat:2 five:2 down:2 here:2",
    ],
)
def test_a_doubtful_number_is_refused(runs):
    diver = Diver().sign("start_comm mosaic").run(f"{runs} none:5")
    assert diver.sign("num_delimiter two num_delimiter end_comm").rest().commands == []
    assert diver.session.status.refusal


@pytest.mark.parametrize(("label", "score"), [("two", 0.7), ("two", 0.2), ("wave", 0.95)])
def test_an_unsure_or_foreign_sign_does_not_shorten_a_number(label, score):
    diver = Diver().sign("start_comm mosaic one").sign(label, score)
    diver.sign("num_delimiter two num_delimiter end_comm")
    assert diver.outcome == ([], Refusal.UNCLEAR_SIGN)


@pytest.mark.parametrize(
    ("trouble", "refusal"),
    [
        (lambda diver: diver.sign("num_delimiter"), Refusal.GRAMMAR),
        (lambda diver: diver.sign("three one num_delimiter"), Refusal.LIMIT),
        (lambda diver: diver.rest(11), Refusal.TIMEOUT),
        (lambda diver: diver.skip(2), Refusal.CAMERA_GAP),
        (lambda diver: diver.skip(-50), Refusal.BAD_STAMPS),
        (lambda diver: diver.session.cancel() and diver, Refusal.CANCELLED),
    ],
)
def test_the_tail_of_a_broken_message_is_no_command_but_the_next_message_is(trouble, refusal):
    diver = trouble(Diver().sign("start_comm down")).sign("start_comm boat end_comm")
    assert (diver.commands, diver.session.status.refusal) == ([], refusal)
    assert diver.sign(UP_TWO).commands == ["up 2 m"]
    assert diver.session.refusals == {refusal: 1}


def test_a_message_already_under_way_at_start_up_is_refused():
    assert Diver(rest=1).sign(UP_TWO).outcome == ([], Refusal.NOT_READY)


@pytest.mark.parametrize("pause", [0, 3])
@pytest.mark.parametrize(
    "first_part",
    [
        lambda diver: diver.sign("start_comm up two num_delimiter", 0.7),
        lambda diver: diver.sign("start_comm up two num_delimiter", 0.1),
        lambda diver: diver.sign("start_comm", 0.3),
        lambda diver: diver.sign("num_delimiter", 0.3),
        lambda diver: diver.sign("wave"),
        lambda diver: diver.run("start_comm:3 boat:2 none:3"),
        lambda diver: diver.run("start_comm:3 none:12 boat:3 none:10"),
        lambda diver: diver.run("one:1 up:1 here:1 boat:1 two:1 down:1 four:1 up:1 none:5"),
        lambda diver: diver.run("one:1 up:1 here:1 boat:1 two:1 down:1 none:10"),
        lambda diver: diver.run("start_comm:1 none:2 " * 3 + "none:5 " + "boat:1 none:2 " * 3),
        lambda diver: [
            diver.show("none", 1, 0.55, {"none": 0.55, sign: 0.45}).rest(0.5)
            for sign in ("start_comm", "boat")
        ],
    ],
)
def test_the_tail_of_a_message_is_not_believed_after_any_trace_of_its_first_part(first_part, pause):
    diver = Diver()
    first_part(diver)
    diver.rest(pause).sign("start_comm here end_comm").rest(8).sign(UP_TWO)
    assert diver.commands in (["up 2 m"], ["boat, then here", "up 2 m"])


@pytest.mark.parametrize(
    "between",
    [
        "none:5 start_comm:10 none:20",  # an order unseen
        "none:5 start_comm:10 none:5 carry:2 none:5",  # an order too brief
        "none:5 start_comm:10 none:3 start_comm:10 none:3",  # an order read as start_comm
        "none:50",  # end_comm unseen, then a rest
        "none:5 end_comm:2 none:5",
    ],
)
def test_a_lost_sign_neither_shortens_a_mission_nor_joins_two(between):
    diver = Diver().sign("start_comm").show("boat", 1).run(between).sign("start_comm here end_comm")
    assert diver.rest().commands == []
    assert diver.session.status.refusal


def test_a_slow_message_does_not_hide_a_missed_digit_in_the_quick_one_after_it():
    diver = Diver().run(" ".join(f"{sign}:12 none:9" for sign in UP_TWO.split())).rest(1)
    quick = "start_comm mosaic one none num_delimiter two num_delimiter end_comm"
    diver.run(" ".join(f"{sign}:6 none:2" for sign in quick.split()))
    assert diver.outcome == (["up 2 m"], Refusal.UNCLEAR_SIGN)


def test_an_order_hidden_with_its_start_sign_does_not_shorten_a_mission():
    diver = Diver().sign("start_comm boat").rest(3).sign("end_comm")
    assert diver.outcome == ([], Refusal.UNCLEAR_SIGN)


def test_a_start_sign_misread_as_the_end_does_not_cut_a_mission_short():
    diver = Diver().sign("start_comm boat")
    diver.show("end_comm", 1, 0.97, {"end_comm": 0.97, "start_comm": 0.03}).rest(0.5)
    assert diver.sign("here end_comm").outcome == ([], Refusal.UNCLEAR_SIGN)


def test_a_sign_that_begins_as_a_message_is_decided_still_counts():
    diver = Diver().sign("start_comm boat").run("end_comm:7 none:2").sign("carry")
    assert diver.sign("start_comm here end_comm").rest().commands in ([], ["boat"])
    assert diver.session.status.refusal


def test_a_delimiter_misread_as_end_comm_does_not_free_the_tail():
    diver = Diver().sign("start_comm up two end_comm start_comm boat end_comm")
    assert diver.outcome == ([], Refusal.GRAMMAR)
    assert diver.sign("start_comm up two end_comm").rest(1).sign(UP_TWO).commands == ["up 2 m"]


def test_a_camera_too_slow_to_time_signs_is_named():
    session = Diver(rate=1, rest=20).session
    assert session.status.refusal == Refusal.CAMERA_GAP
    assert "0.7 s apart" in session.clock.problem


@pytest.mark.parametrize("score", [math.nan, math.inf, -1.0])
def test_a_score_that_is_no_probability_gives_no_command(score):
    diver = Diver().sign("start_comm boat end_comm", score).rest(6)
    assert diver.sign(UP_TWO).commands == ["up 2 m"]


def test_memory_does_not_grow_with_endless_signing():
    def kept(diver):
        diver.run("boat:5 up:5 none:2 " * 100)
        gc.collect()
        return sum(isinstance(each, Totals) for each in gc.get_objects())

    diver = Diver()
    first, second = kept(diver), kept(diver)
    assert 8 < second < first + 50


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["none", "free_swim", "", "wave", *load_language().signs]),
            st.sampled_from([0.1, 0.2, 0.4, 1.0, 6.0, 11.0]),
            st.sampled_from([0.0, 0.2, 0.7, 0.95]),
            st.sampled_from([0, 0, 0, 0, 1, -9]),
        ),
        max_size=12,
    ),
    st.sampled_from([5, 10]),
    st.booleans(),
)
def test_whatever_came_before_a_rest_makes_it_ready_again(runs, rate, confirm):
    diver = Diver(rate, confirm=confirm)
    for label, seconds, score, jump in runs:
        diver.skip(jump).show(label, seconds, score)
    before = len(diver.rest(17).commands)
    diver.sign(UP_TWO).rest().sign("start_comm end_comm").rest()
    assert diver.commands[before:] == ["up 2 m"]
