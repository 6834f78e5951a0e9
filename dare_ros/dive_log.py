"""Run caddian_node's session over a recording, and keep a log of its messages and commands."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import Cause, Command, Report, State, Status
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.caddian.signers import VisibleDivers
from dare_ros.signs.action import Action
from onboard_common.times import clock_time


@dataclass
class LogEntry:
    """A message that was read back, a command or a refusal."""

    seconds: float  # since the recording's start
    text: str
    is_confirmed: bool | None = None  # None unless the entry is a read-back

    def describe(self, confirmed: str) -> str:
        """Return the text. A read-back ends with the words `confirmed`, or says that it was not."""
        if self.is_confirmed is None:
            return self.text
        return f"{self.text} ({confirmed if self.is_confirmed else 'not confirmed'})"


def describe_command(command: Command) -> str:
    """Return a command's id, its orders in words, and its confidence."""
    words = read_back(command.orders)
    return f"command {command.id}: {words} (confidence {command.confidence:.2f})"


class _DiverGuess(NamedTuple):
    """The fields of the message of that name."""

    diver_id: int
    label: str
    score: float
    accepted: bool


def as_published(action: Action) -> tuple[FrameLabels, VisibleDivers]:
    """Convert an action to the session's input, as it would arrive in a DiverAction message.

    The scores are rounded to the message's 32 bits, so that a replay and the node agree exactly.
    """
    score, *values = np.array([action.score, *action.probabilities.values()], np.float32).tolist()
    probabilities = dict(zip(action.probabilities, values, strict=True))
    divers = [
        _DiverGuess(diver_id, guess.label, float(np.float32(guess.score)), guess.accepted)
        for diver_id, guess in action.guesses()
    ]
    frame = FrameLabels(action.label, score, action.accepted, probabilities)
    return frame, VisibleDivers.of(SimpleNamespace(diver_id=action.diver_id or 0, divers=divers))


class DiveLog:
    """The messages, commands and refusals of one dive.

    `hear` runs a session on the actions and returns its reports. `add` logs a report, which may
    come from that session or from a bag that recorded caddian_node.
    """

    def __init__(self, settings: SessionSettings, language: Language) -> None:
        self.session = Session(settings, language)
        self.entries: list[LogEntry] = []
        self.commands = 0
        self.refusals = 0
        self.status = self.session.status  # the latest that was logged
        self._last_read_back: LogEntry | None = None

    def hear(self, stamp: int | None, action: Action) -> list[Report]:
        """Return what caddian_node would publish in answer to one action.

        `stamp` is in nanoseconds. It is None for a still picture, whose signs cannot be timed.
        """
        if stamp is None:
            return []
        self.session.update(stamp, *as_published(action))
        return self.session.take_reports()

    def add(self, seconds: float, report: Report) -> None:
        """Log a report that was made `seconds` after the recording's start."""
        if isinstance(report, Command):
            self.commands += 1
            self.entries.append(LogEntry(seconds, describe_command(report)))
        elif isinstance(report, Status):
            self._add_status(seconds, report)

    def display(self, seconds: float) -> list[str]:
        """Return the time, the signs so far and the status, as lines to draw on a frame."""
        status = self.status
        state = "listening" if status.state == State.LISTENING else status.text
        return [clock_time(seconds), f"signs: {' '.join(status.signs) or '-'}", state]

    def _add_status(self, seconds: float, status: Status) -> None:
        was_confirming = self.status.state == State.CONFIRMING
        self.status = status
        if status.drops_message:
            self.refusals += 1
            self.entries.append(LogEntry(seconds, status.text))
        elif status.cause == Cause.MESSAGE:
            entry = LogEntry(seconds, f"read back: {status.read_back}", is_confirmed=False)
            self.entries.append(entry)
            self._last_read_back = entry
        elif status.state == State.ACCEPTED and was_confirming and self._last_read_back:
            self._last_read_back.is_confirmed = True
