"""A simulated diver who signs to a real session. The frames are labels with stamps, not images."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from benchmarks.commands.simulated_classifier import CADDIAN as CADDIAN
from benchmarks.commands.simulated_classifier import Conditions, SimulatedClassifier
from dare_ros.caddian.grammar import Grammar, Limits, Order, read_back
from dare_ros.caddian.language import STOP, Language
from dare_ros.caddian.reports import Command, State
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.signs.tree import NONE

Sentence = Sequence[str]
START, END = CADDIAN.confirmation
DELIMITER = "num_delimiter"
CONFIRM_OFF = SessionSettings(confirm=False)
LEAD_IN = 6.0  # seconds of rest at the start of a dive
SENTENCES_PER_DIVE = 20
LONG_HOLD_MARGINS = (0.3, 1.0)  # seconds by which a long confirmation outlasts `confirm_hold`
UNSURE_SIGN_SCORES = (0.3, 0.75)
REPEATED_DIGIT_CHANCE = 0.25


class LabelledDiver:
    """Signs to one session through a simulated classifier, and keeps the session's commands."""

    def __init__(
        self,
        conditions: Conditions,
        rate: float,
        settings: SessionSettings,
        seed: int,
        language: Language = CADDIAN,
    ) -> None:
        self.session, self._language = Session(settings, language), language
        self.commands: list[tuple[Order, ...]] = []
        self.frames = 0
        self.lost_signs = 0  # orders and digits that were accepted in none of their frames
        self.random = random.Random(seed)
        self._conditions, self._rate = conditions, rate
        self._classifier = SimulatedClassifier(conditions, rate, self.random, language)
        self._time = 0.0  # seconds

    def rest(self, seconds: float) -> None:
        self.show(NONE, seconds)

    def confirm(self) -> None:
        """Sign the confirmation at the pace that divers are taught, through the same faults."""
        taught = replace(
            self._conditions, hold=(1.0, 1.5), gap=(0.2, 0.5), rest=(2.5, 3.5), real_holds=()
        )
        if hold := self._language.confirm_hold:
            least, most = LONG_HOLD_MARGINS
            taught = replace(
                taught,
                hold=(hold + least, hold + most),
                sign_lengths={},
                rest=self._conditions.rest,
            )
        self.sign(self._language.confirmation, conditions=taught)

    def sign(
        self,
        sentence: Sentence,
        score: float | None = None,
        rests: bool = True,
        conditions: Conditions | None = None,
    ) -> None:
        """Sign a sentence, and rest after it if `rests`. With a `score`, no frame is accepted."""
        conditions, draw = conditions or self._conditions, self.random
        language = self._language
        own_holds = draw.choice(conditions.real_holds) if conditions.real_holds else None
        for sign, following in zip(sentence, [*sentence[1:], None], strict=True):
            label, own_score = self._with_fault(sign, score, conditions)
            holds = own_holds or conditions.sign_lengths.get(sign)
            seconds = draw.choice(holds) if holds else draw.uniform(*conditions.hold)
            is_seen = self.show(label, seconds, own_score) and label == sign
            self.lost_signs += not is_seen and (sign in language.orders or sign in language.digits)
            if draw.random() < conditions.wrong_transitions:
                self.show(draw.choice(language.signs), draw.uniform(*conditions.transition))
            gap = conditions.release if following == sign else conditions.gap
            if following and conditions.gap_lengths:
                self.rest(draw.choice(conditions.gap_lengths))
            else:
                self.rest(draw.uniform(*(conditions.rest if rests and not following else gap)))

    def show(self, shown: str, seconds: float, score: float | None = None) -> bool:
        """Hold one label, and return whether a frame accepted it. With a `score`, none does."""
        self._time += seconds
        self._classifier.begin(shown)
        was_accepted = False
        while (time := (self.frames + 1) / self._rate) <= self._time + 1e-9:
            self.frames += 1
            frame = self._classifier.read(time, score)
            was_accepted |= frame.accepted and frame.label == shown
            if self.random.random() >= self._conditions.dropped:
                self.session.update(round(time * 1e9), frame)
                reports = self.session.take_reports()
                self.commands += [each.orders for each in reports if isinstance(each, Command)]
        return was_accepted

    def _with_fault(
        self, sign: str, score: float | None, conditions: Conditions
    ) -> tuple[str, float | None]:
        """Return the label and the score that the classifier gives for the whole of a sign."""
        label, draw = sign, self.random
        if draw.random() < conditions.signs_misread:
            label = draw.choice([each for each in self._language.signs if each != sign])
        if draw.random() < conditions.signs_unseen:
            label = NONE
        if draw.random() < conditions.signs_unsure:
            score = draw.uniform(*UNSURE_SIGN_SCORES)
        return label, score


def generated_sentences(limits: Limits, seed: int) -> Iterator[Sentence]:
    """Yield valid sentences of one to three orders, without end.

    Numbers are as long as the limits allow, and often repeat a digit, which is hard to decode.
    """
    draw = random.Random(seed)
    while True:
        signs = []
        for action in draw.choices(list(CADDIAN.orders), k=draw.randint(1, 3)):
            signs += [START, action]
            rule = CADDIAN.orders[action]
            limit = limits.max_mosaic_side if action == "mosaic" else limits.max_move
            for _ in range(draw.randint(0 if rule.optional else rule.numbers, rule.numbers)):
                signs += _random_number(draw, limit)
            if signs[-1] == "photo" and draw.random() < 0.5:
                signs.append("here")
        yield [*signs, END]


def _random_number(draw: random.Random, limit: int) -> list[str]:
    """Return the signs of a number up to `limit`, with its delimiter."""
    sign_of = {value: sign for sign, value in CADDIAN.digits.items()}
    while True:
        digits = [draw.randint(1, 5)]
        for _ in range(draw.randrange(len(str(limit)))):
            repeats = draw.random() < REPEATED_DIGIT_CHANCE
            digits.append(digits[-1] if repeats else draw.randint(1, 5))
        if int("".join(map(str, digits))) <= limit:
            return [*(sign_of[digit] for digit in digits), DELIMITER]


def outcome(commands: list[tuple[Order, ...]], signed: tuple[Order, ...]) -> str:
    """Say what became of the orders `signed`: delivered, refused, wrong, or a false stop."""
    if (Order(STOP),) in commands:
        return "false stop"
    if not commands:
        return "refused"
    return "delivered" if commands == [signed] else "wrong"


def outcomes(
    sentences: Iterable[Sentence],
    conditions: Conditions,
    rate: float,
    settings: SessionSettings,
    seed: int,
    language: Language = CADDIAN,
) -> Counter[str]:
    """Sign each sentence once, and count each `outcome`.

    With confirmation on, the diver confirms a read-back only if it is right. The result also counts
    the "frames", each "wrong read-back", and each sentence with a "lost sign".
    """
    counts: Counter[str] = Counter()
    grammar = Grammar(language, settings)
    for index, sentence in enumerate(sentences):
        if index % SENTENCES_PER_DIVE == 0:
            diver = LabelledDiver(conditions, rate, settings, seed * 10**6 + index, language)
            diver.rest(LEAD_IN)
        orders, frames_before = grammar.parse(sentence), diver.frames
        earlier_id = diver.session.status.message_id
        diver.commands.clear()
        diver.lost_signs = 0
        diver.sign(sentence)
        status = diver.session.status
        if status.state == State.CONFIRMING and status.read_back == read_back(orders):
            diver.confirm()
        elif status.state == State.CONFIRMING and status.message_id != earlier_id:
            counts["wrong read-back"] += 1
        counts[outcome(diver.commands, orders)] += 1
        counts["lost sign"] += diver.lost_signs > 0
        counts["frames"] += diver.frames - frames_before
    return counts
