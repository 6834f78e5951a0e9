"""Two questions about a message that awaits confirmation.

Is it ever sent when the diver signs a correction with one faulty sign? It must never be. And is it
sent when the diver confirms as taught? It always should be.

A waiting message is dropped at the first sign that is no part of the confirmation. With one fault,
such a sign is among the first three. The valid beginnings of three signs therefore stand for all
valid messages. Where the confirmation is a long hold, each correction ends with a hold as long.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import Grammar, GrammarError, Limits, Message
from dare_ros.caddian.language import STOP, Language
from dare_ros.caddian.reports import Command, State
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.signs.tree import NONE

Pace = tuple[float, float]  # seconds of each hold, and of each gap
Script = list[tuple[str, float]]  # labels, each with its seconds
PACES: list[Pace] = [
    (1.0, 0.3),
    *product((0.4, 0.6, 0.8, 1.0, 1.3, 1.6, 2.5), (0.0, 0.1, 0.2, 0.5, 0.7, 1.0, 1.3)),
]
FIRST_PACES: list[Pace] = [(1.0, 0.5), (0.7, 0.1), (1.5, 0.9), (2.5, 2.0)]  # of the waiting message
# The first hold, the gap and the last hold of a confirmation, from the least taught to the most.
TAUGHT_PACES = list(product((1.0, 1.25, 1.5), (0.2, 0.35, 0.5), (1.0, 1.25, 1.5)))
# The rest before a long confirmation, and the seconds by which it outlasts `confirm_hold`.
LONG_PACES = list(product((2.0, 4.0, 10.0), (0.5, 1.0, 3.0)))
READING = 2.0  # seconds of rest after the waiting message, which allow any confirmation
MIN_SIGN_FRAMES = 3  # a sign with fewer is never accepted
WAITING_MESSAGES = {"caddian": "start_comm carry end_comm", "scuba": "down one ok"}
GLIMPSES = (1, 2)  # frames to which a sign is cut short
FOREIGN_LABEL = "wave"
LAST_REST = 3.0  # seconds


@dataclass(frozen=True)
class Camera:
    """When the frames are taken, and which of them arrive."""

    rate: float  # frames a second
    jitter: float = 0.0  # the most seconds by which a frame is taken early or late
    loss: float = 0.0  # the share of the frames that never arrive

    def __str__(self) -> str:
        return f"{self.rate:g} Hz, {1e3 * self.jitter:g} ms of jitter, {self.loss:.0%} lost"


class _Player:
    """Plays scripts to a session. Every label is read rightly."""

    def __init__(self, session: Session, rate: float, seed: int) -> None:
        self.session, self.camera = session, Camera(rate)
        self._draw = random.Random(seed)
        self._frames = 0
        self._frame_time = 1 / rate  # seconds at which the next frame is taken
        self._script_time = 0.0

    def play(self, script: Script, while_pending: bool = False) -> bool:
        """Play a script, and return whether the waiting message was sent."""
        for label, seconds in script:
            self._script_time += seconds
            while self._frame_time <= self._script_time + 1e-9:
                self._take_frame(label)
            if while_pending and self.session.status.state != State.CONFIRMING:
                break
        commands = (each for each in self.session.take_reports() if isinstance(each, Command))
        return any(each.orders[0].action != STOP for each in commands)

    def _take_frame(self, label: str) -> None:
        rate, jitter, loss = self.camera.rate, self.camera.jitter, self.camera.loss
        if self._draw.random() >= loss:
            stamp = round(self._frame_time * 1e9)
            self.session.update(stamp, FrameLabels(label, 0.95, label != NONE))
        self._frames += 1
        self._frame_time = (self._frames + 1) / rate + self._draw.uniform(-jitter, jitter)


def _paced(signs: Sequence[str], pace: Pace) -> Script:
    """Return the script of these signs at an even pace."""
    return [step for sign in signs for step in ((sign, pace[0]), (NONE, pace[1]))]


def _waiting(
    settings: SessionSettings, language: Language, camera: Camera, pace: Pace, seed: int
) -> _Player:
    """Return a player whose session has read a message back. Only then is the camera uneven."""
    session = Session(settings.model_copy(update={"quiet_time": 0.5}), language)
    player, message = _Player(session, camera.rate, seed), WAITING_MESSAGES[language.base].split()
    rest = READING if language.confirm_hold else 1.2
    player.play([(NONE, 1.5), *_paced(message, pace), (NONE, rest)])
    assert session.status.state == State.CONFIRMING, session.status
    player.camera = camera
    return player


def beginnings(language: Language) -> list[tuple[str, ...]]:
    """Return the first three signs of every valid message."""
    grammar, messages = Grammar(language, Limits()), [Message()]
    for _ in range(3):
        before, messages = messages, []
        for message, sign in product(before, language.signs):
            with suppress(GrammarError):
                messages.append(grammar.extend(message, sign))
    return [each.signs for each in messages]


def _with_one_fault(
    signs: Sequence[str], pace: Pace, language: Language, rate: float
) -> Iterator[Script]:
    """Yield the signing with each one of its signs missed, cut short or misread."""
    script, gap = _paced(signs, pace), pace[1]
    if language.confirm_hold:
        script[-2] = signs[-1], max(pace[0], language.confirm_hold + LONG_PACES[0][1])
    for index, (sign, hold) in enumerate(script[::2]):
        before, after = script[: 2 * index], script[2 * index + 2 :]
        for label in (NONE, FOREIGN_LABEL, *language.signs):
            if label != sign:
                yield [*before, (label, hold), (NONE, gap), *after]
        for glimpse in (frames / rate for frames in GLIMPSES if frames / rate < hold):
            yield [*before, (sign, glimpse), (NONE, hold - glimpse + gap), *after]
            yield [*before, (sign, glimpse), (NONE, gap), *after]


def correction_outcomes(
    settings: SessionSettings,
    language: Language,
    camera: Camera,
    paces: Sequence[Pace],
    every_fault: bool,
) -> Counter[str]:
    """Play faulty corrections. Count the "scenes", and those that "confirmed" the waiting message.

    Without `every_fault`, only the hardest are played: those of a message with one order, in which
    nothing but the signs of the confirmation is left in full.
    """
    counts = Counter[str]()
    harmless = {NONE, *language.confirmation}
    for number, pace in enumerate(paces):
        first_pace = FIRST_PACES[number % len(FIRST_PACES)]
        scripts = {
            tuple(script)
            for signs in beginnings(language)
            if every_fault or signs[1] == "here"
            for script in _with_one_fault(signs, pace, language, camera.rate)
            if every_fault
            or all(label in harmless or seconds < pace[0] for label, seconds in script)
        }
        for script in sorted(scripts):
            waiting = _waiting(settings, language, camera, first_pace, seed=counts["scenes"])
            counts["scenes"] += 1
            counts["confirmed"] += waiting.play([*script, (NONE, LAST_REST)], True)
    return counts


def _taught_confirmations(language: Language) -> list[Script]:
    """Return the confirmation at each pace from the least taught to the most."""
    first, last = language.confirmation[0], language.confirmation[-1]
    if hold := language.confirm_hold:
        return [[(NONE, rest - READING), (last, hold + more)] for rest, more in LONG_PACES]
    return [[(first, one), (NONE, gap), (last, two)] for one, gap, two in TAUGHT_PACES]


def confirmation_outcomes(
    settings: SessionSettings, language: Language, camera: Camera
) -> Counter[str]:
    """Play confirmations as taught. Count the "scenes", and those that "confirmed" the message."""
    counts = Counter[str]()
    readable = (pace for pace in FIRST_PACES if pace[0] * camera.rate >= MIN_SIGN_FRAMES)
    for pace, script in product(readable, _taught_confirmations(language)):
        waiting = _waiting(settings, language, camera, pace, seed=counts["scenes"])
        counts["scenes"] += 1
        counts["confirmed"] += waiting.play([*script, (NONE, LAST_REST)])
    return counts
