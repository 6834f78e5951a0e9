import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dare_ros.caddian.grammar import SIGNS, read_back
from dare_ros.caddian.interpreter import Interpreter, InterpreterSettings
from dare_ros.caddian.reports import Refusal, State

UP_TWO = "start_comm up two num_delimiter end_comm"


class Dive:
    def __init__(self, rate=10, rest=6, **settings):
        self.interpreter = Interpreter(InterpreterSettings(**settings))
        self.rate = rate
        self.time, self.commands = 100.0, []
        self.show("none", rest)

    def show(self, label, seconds, score=0.95):
        for _ in range(round(seconds * self.rate)):
            self.time += 1 / self.rate
            accepted = label != "none" and score > 0.9
            if command := self.interpreter.update(round(self.time * 1e9), label, score, accepted):
                self.commands.append(read_back(command.orders))
        return self

    def sign(self, sentence):
        for sign in sentence.split():
            self.show(sign, 1).show("none", 0.5)
        return self

    def run(self, runs):
        """Labels with their frames, back to back: "up:4 two:1"."""
        for label, frames in (each.split(":") for each in runs.split()):
            self.show(label, int(frames) / self.rate)
        return self

    def skip(self, seconds):
        self.time += seconds
        return self

    @property
    def outcome(self):
        return self.commands, self.interpreter.status.refusal


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_each_message_is_one_command(rate):
    dive = (
        Dive(rate)
        .sign(UP_TWO)
        .sign("start_comm mosaic one one num_delimiter two num_delimiter end_comm")
    )
    assert dive.show("end_comm", 5).commands == ["up 2 m", "mosaic 11 m by 2 m"]


def test_a_short_dropout_does_not_repeat_a_digit():
    dive = Dive().sign("start_comm mosaic").show("one", 0.6).show("none", 0.2).show("one", 0.6)
    assert dive.sign("num_delimiter two num_delimiter end_comm").commands == ["mosaic 1 m by 2 m"]


def test_a_doubtful_repeat_is_refused():
    dive = Dive().sign("start_comm mosaic").show("one", 0.6).show("none", 0.3).show("one", 0.6)
    assert dive.sign("num_delimiter two num_delimiter end_comm").outcome == (
        [],
        Refusal.UNCLEAR_SIGN,
    )


def test_an_unsure_sign_does_not_shorten_a_number():
    dive = Dive().sign("start_comm mosaic one").show("two", 1, score=0.7)
    assert dive.sign("num_delimiter two num_delimiter end_comm").outcome == (
        [],
        Refusal.UNCLEAR_SIGN,
    )


@pytest.mark.parametrize(
    ("trouble", "refusal"),
    [
        (lambda dive: dive.sign("num_delimiter"), Refusal.GRAMMAR),
        (lambda dive: dive.sign("three one num_delimiter"), Refusal.LIMIT),
        (lambda dive: dive.show("none", 11), Refusal.TIMEOUT),
        (lambda dive: dive.skip(2), Refusal.CAMERA_GAP),
        (lambda dive: dive.skip(-50), Refusal.BAD_STAMPS),
    ],
)
def test_the_tail_of_a_broken_message_is_no_command_but_the_next_message_is(trouble, refusal):
    dive = trouble(Dive().sign("start_comm down"))
    assert dive.sign("start_comm boat end_comm").outcome == ([], refusal)
    assert dive.sign(UP_TWO).commands == ["up 2 m"]


def test_a_message_already_under_way_at_start_up_is_refused():
    assert Dive(rest=1).sign(UP_TWO).outcome == ([], Refusal.NOT_READY)


@pytest.mark.parametrize(
    ("answer", "commands"),
    [
        (lambda dive: dive.sign("start_comm end_comm"), ["up 2 m"]),
        (lambda dive: dive.sign("start_comm boat end_comm start_comm end_comm"), ["boat"]),
        (lambda dive: dive.show("none", 31).sign("start_comm end_comm"), []),
    ],
)
def test_confirm_mode(answer, commands):
    dive = Dive(confirm=True).sign(UP_TWO)
    assert (dive.commands, dive.interpreter.status.state, dive.interpreter.status.read_back) == (
        [],
        State.CONFIRMING,
        "up 2 m",
    )
    assert answer(dive).commands == commands


def test_a_new_message_whose_order_was_lost_does_not_confirm_the_old_one():
    for order in (lambda dive: dive.show("none", 1), lambda dive: dive.show("boat", 1, score=0.6)):
        dive = order(Dive(confirm=True).sign(UP_TWO).sign("start_comm")).show("none", 0.5)
        assert dive.sign("end_comm").outcome == ([], Refusal.UNCLEAR_SIGN)


def test_a_second_end_comm_leaves_the_read_back_up():
    dive = Dive(confirm=True).sign(UP_TWO).show("none", 2).sign("end_comm")
    assert dive.sign("start_comm end_comm").commands == ["up 2 m"]


@pytest.mark.parametrize(
    "runs",
    [
        "two:5 five:1 two:5",
        "two:4 boat:2 two:4",
        "two:8 none:1 two:1",
        "two:10 none:2 two:10",
        "boat:1 two:10",
        "none:15 two:10",
        "none:80 two:10",
    ],
)
def test_brief_misreads_dropouts_and_pauses_are_outvoted(runs):
    dive = Dive().sign("start_comm up").run(f"{runs} none:5").sign("num_delimiter end_comm")
    assert dive.commands == ["up 2 m"]


@pytest.mark.parametrize("score", [0.3, 0.7])
def test_unaccepted_frames_inside_a_sign_are_no_release(score):
    dive = Dive().sign("start_comm mosaic").show("one", 0.4).show("one", 0.5, score)
    dive.show("one", 0.4).show("none", 0.5).sign("num_delimiter two num_delimiter end_comm")
    assert dive.commands == ["mosaic 1 m by 2 m"]


def test_unaccepted_frames_add_to_a_few_accepted_ones_and_lower_the_confidence():
    dive = Dive().sign("start_comm").show("boat", 0.8, 0.7).show("boat", 0.2).show("none", 0.5)
    stamps = (round((dive.time + frame / 10) * 1e9) for frame in range(1, 11))
    (command,) = filter(None, (dive.interpreter.update(at, "end_comm", 1, True) for at in stamps))
    assert (read_back(command.orders), command.confidence) == ("boat", pytest.approx(0.75))


@pytest.mark.parametrize(
    ("runs", "advice"),
    [
        ("one:1 two:10", "one was too brief"),
        ("two:1", "two was too brief"),
        ("three:4 two:10", "three was too brief"),
        ("one:10 none:1 one:10", "once or twice"),
        ("one:10 none:5 one:2", "one was too brief"),
        ("one:4 none:5 one:4", "one was too brief"),
        ("one:10 none:20", "may have been missed"),
        ("two:2 three:2 two:2 three:2 two:2", "three"),
        ("one:10 up:2 boat:2 five:2 down:2", "unclear"),
    ],
)
def test_a_doubtful_number_is_refused_with_advice(runs, advice):
    dive = Dive().sign("start_comm mosaic").run(f"{runs} none:5")
    dive.sign("num_delimiter two num_delimiter end_comm")
    assert dive.outcome == ([], Refusal.UNCLEAR_SIGN)
    assert advice in dive.interpreter.status.text


@pytest.mark.parametrize(
    "between",
    [
        "none:5 start_comm:10 none:20",  # an order unseen
        "none:5 start_comm:10 carry:2",  # an order too brief
        "none:5 start_comm:10 none:3 start_comm:10 none:3",  # an order read as start_comm
        "none:50",  # end_comm unseen, then a rest
        "none:5 end_comm:2 none:5",
    ],
)
def test_a_lost_sign_neither_shortens_a_mission_nor_joins_two(between):
    dive = Dive().sign("start_comm").show("boat", 1).run(between).sign("start_comm here end_comm")
    assert dive.commands == []
    assert dive.interpreter.status.refusal


def test_a_message_whose_head_was_too_brief_is_not_its_tail():
    dive = Dive().run("start_comm:2 boat:2").sign("start_comm here end_comm")
    assert dive.outcome == ([], Refusal.UNCLEAR_SIGN)


def test_a_burst_of_end_comm_does_not_cut_a_mission_short():
    dive = Dive().sign("start_comm").run("boat:6 end_comm:4 boat:5 none:5")
    assert dive.sign("start_comm here end_comm").commands in ([], ["boat, then here"])


def test_a_delimiter_misread_as_end_comm_does_not_free_the_tail():
    dive = Dive().sign("start_comm up two end_comm start_comm boat end_comm")
    assert dive.outcome == ([], Refusal.GRAMMAR)
    assert dive.sign("start_comm up two end_comm").show("none", 1).sign(UP_TWO).commands == [
        "up 2 m"
    ]


def test_pauses_are_allowed_when_even_or_when_asked_for():
    slow = Dive()
    for sign in ("start_comm", "photo", "start_comm", "boat", "end_comm"):
        slow.show(sign, 1).show("none", 3)
    uneven = Dive(refuse_pauses=False).sign("start_comm photo").show("none", 3)
    assert slow.commands == uneven.sign("start_comm boat end_comm").commands == ["photo, then boat"]


def test_a_camera_too_slow_to_time_signs_is_named():
    interpreter = Dive(rate=1, rest=20).interpreter
    assert interpreter.status.refusal == Refusal.CAMERA_GAP
    assert "0.7 s apart" in interpreter.timing_problem


def test_a_score_that_is_no_number_gives_no_command():
    interpreter = Dive().interpreter
    labels = ["start_comm"] * 10 + ["boat"] * 10 + ["end_comm"] * 10
    assert not any(
        interpreter.update((1061 + frame) * 10**8, label, math.nan, True)
        for frame, label in enumerate(labels)
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["none", "free_swim", "", *sorted(SIGNS)]),
            st.sampled_from([0.1, 0.2, 0.4, 1.0]),
            st.sampled_from([0.2, 0.7, 0.95]),
            st.integers(0, 6),
        ),
        max_size=4,
    ),
    st.sampled_from([5, 10, 30]),
)
def test_whatever_is_mixed_in_only_a_message_that_was_read_back_is_sent(intrusions, rate):
    dive, read_backs = Dive(rate, confirm=True), []
    for place, sign in enumerate([*UP_TWO.split(), "start_comm", "end_comm"]):
        dive.show(sign, 0.7)
        for label, seconds, score, _ in (each for each in intrusions if each[3] == place):
            dive.show(label, seconds, score)
        dive.show(sign, 0.3).show("none", 0.3)
        if dive.interpreter.status.state == State.CONFIRMING:
            read_backs.append(dive.interpreter.status.read_back)
    assert dive.commands in ([], read_backs[-1:])


@pytest.mark.parametrize(("frames", "gap"), [(3, 0), (5, 3), (40, 0), (40, 20)])
def test_a_quick_diver_and_a_slow_one_are_both_understood(frames, gap):
    runs = " ".join(f"{sign}:{frames} none:{gap}" for sign in UP_TWO.split())
    assert Dive().run(runs).run(runs).commands == ["up 2 m"] * 2
