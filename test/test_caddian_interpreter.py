import random

import pytest

from dare_ros.caddian.grammar import SIGNS, read_back
from dare_ros.caddian.interpreter import Interpreter, InterpreterSettings
from dare_ros.caddian.reports import Refusal, State

UP_TWO = "start_comm up two num_delimiter end_comm"


class Dive:
    def __init__(self, rate=10, rest=6, misread=0.0, seed=0, **settings):
        self.interpreter = Interpreter(InterpreterSettings(**settings))
        self.rate, self.misread, self.random = rate, misread, random.Random(seed)
        self.time, self.commands = 100.0, []
        self.show("none", rest)

    def show(self, label, seconds, score=0.95):
        for _ in range(round(seconds * self.rate)):
            self.time += 1 / self.rate
            seen = (
                self.random.choice(sorted(SIGNS)) if self.random.random() < self.misread else label
            )
            accepted = seen != "none" and score > 0.9
            if command := self.interpreter.update(round(self.time * 1e9), seen, score, accepted):
                self.commands.append(read_back(command.orders))
        return self

    def sign(self, sentence):
        for sign in sentence.split():
            self.show(sign, 1).show("none", 0.5)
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


@pytest.mark.parametrize("rate", [10, 30])
def test_scattered_misreads_give_no_wrong_command(rate):
    commands = [
        each for seed in range(200) for each in Dive(rate, 12, 0.1, seed).sign(UP_TWO).commands
    ]
    assert set(commands) == {"up 2 m"}
    assert len(commands) > 180
