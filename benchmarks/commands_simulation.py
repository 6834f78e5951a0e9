"""A simulated diver and a simulated classifier: labels with stamps, and no pictures."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dare_ros.caddian.grammar import (
    DELIMITER,
    DIGITS,
    END,
    NUMBER_COUNTS,
    SIGNS,
    START,
    Limits,
    parse,
    read_back,
)
from dare_ros.caddian.interpreter import Interpreter, InterpreterSettings
from dare_ros.caddian.reports import Command, State

Sentence = Sequence[str]
Range = tuple[float, float]
LABELS = sorted(SIGNS)
LEAD_IN = 6.0


@dataclass(frozen=True)
class Conditions:
    """Ranges are in seconds and drawn from evenly."""

    hold: Range = (0.8, 1.5)
    gap: Range = (0.1, 0.5)
    release: Range = (0.4, 0.9)  # the gap between the two signs of a repeat
    rest: Range = (2.0, 3.0)  # after a sentence
    # Shares of the frames:
    misread: float = 0.0  # a random sign, accepted
    blank: float = 0.0  # no sign
    unsure: float = 0.0  # the right label, unaccepted
    dropped: float = 0.0  # never delivered
    # One wrong sign for a while, at any time:
    bursts_per_second: float = 0.0
    burst: Range = (0.2, 0.5)
    # One wrong sign as the hand changes shape:
    wrong_transitions: float = 0.0
    transition: Range = (0.05, 0.2)
    # Shares of the signs, for their whole length:
    signs_misread: float = 0.0
    signs_unsure: float = 0.0
    signs_unseen: float = 0.0


class Dive:
    """Feeds one interpreter, and keeps the commands that it gives."""

    def __init__(
        self, conditions: Conditions, rate: float, settings: InterpreterSettings, seed: int
    ) -> None:
        self.interpreter = Interpreter(settings)
        self.commands: list[Command] = []
        self._conditions, self._rate, self._random = conditions, rate, random.Random(seed)
        self._frame, self._time = 1, 0.0
        self._burst_label, self._burst_until = "", 0.0

    def rest(self, seconds: float) -> None:
        self._show("none", seconds)

    def sign(self, sentence: Sentence) -> None:
        """The sentence, and the rest after it."""
        conditions, draw = self._conditions, self._random
        for sign, following in zip(sentence, [*sentence[1:], None], strict=True):
            label = sign
            if draw.random() < conditions.signs_misread:
                label = draw.choice([each for each in LABELS if each != sign])
            if draw.random() < conditions.signs_unseen:
                label = "none"
            self._show(
                label, draw.uniform(*conditions.hold), draw.random() < conditions.signs_unsure
            )
            gap = conditions.release if following == sign else conditions.gap
            if draw.random() < conditions.wrong_transitions:
                self._show(draw.choice(LABELS), draw.uniform(*conditions.transition))
            self._show("none", draw.uniform(*(gap if following else conditions.rest)))

    def _show(self, shown: str, seconds: float, is_unsure: bool = False) -> None:
        conditions, draw, chance = self._conditions, self._random, self._random.random
        self._time += seconds
        while (time := self._frame / self._rate) <= self._time:
            self._frame += 1
            label, score, accepted = shown, 0.9 + 0.1 * chance(), shown != "none"
            if accepted and (is_unsure or chance() < conditions.unsure):
                score, accepted = draw.uniform(0.3, 0.9), False
            if chance() < conditions.blank:
                label, accepted = "none", False
            if time > self._burst_until and chance() * self._rate < conditions.bursts_per_second:
                self._burst_label = draw.choice(LABELS)
                self._burst_until = time + draw.uniform(*conditions.burst) - 0.5 / self._rate
            if time <= self._burst_until:
                label, score, accepted = self._burst_label, 0.99, True
            if chance() < conditions.misread:
                label, score, accepted = draw.choice(LABELS), 0.99, True
            if chance() >= conditions.dropped and (
                command := self.interpreter.update(round(time * 1e9), label, score, accepted)
            ):
                self.commands.append(command)


def generated_sentences(limits: Limits, seed: int) -> Iterator[Sentence]:
    """One to three orders. Numbers are as long as the limits allow, and repeat digits often."""
    draw, words = random.Random(seed), {value: word for word, value in DIGITS.items()}

    def number(limit: int) -> list[str]:
        while True:
            digits = [draw.randint(1, 5)]
            for _ in range(draw.randrange(len(str(limit)))):
                digits.append(digits[-1] if draw.random() < 0.25 else draw.randint(1, 5))
            if int("".join(map(str, digits))) <= limit:
                return [*(words[digit] for digit in digits), DELIMITER]

    while True:
        signs = []
        for action in draw.choices(list(NUMBER_COUNTS), k=draw.randint(1, 3)):
            signs += [START, action]
            limit = limits.max_mosaic_side if action == "mosaic" else limits.max_move
            for _ in range(draw.randint(*NUMBER_COUNTS[action])):
                signs += number(limit)
            if signs[-1] == "photo" and draw.random() < 0.5:
                signs.append("here")
        yield [*signs, END]


def outcomes(
    sentences: Iterable[Sentence],
    conditions: Conditions,
    rate: float,
    settings: InterpreterSettings,
    seed: int,
    per_dive: int = 20,
) -> Counter[str]:
    """How many sentences were `delivered`, `refused` or gave a `wrong` command.

    Each is signed once. In confirm mode the diver confirms a read-back only if it is right.
    """
    counts: Counter[str] = Counter()
    for index, sentence in enumerate(sentences):
        if index % per_dive == 0:
            dive = Dive(conditions, rate, settings, seed * 10**6 + index)
            dive.rest(LEAD_IN)
        orders = parse(sentence, settings)
        dive.commands.clear()
        dive.sign(sentence)
        status = dive.interpreter.status
        if status.state == State.CONFIRMING and status.read_back == read_back(orders):
            dive.sign([START, END])
        given = [command.orders for command in dive.commands]
        counts["delivered" if given == [orders] else "wrong" if given else "refused"] += 1
    return counts
