"""What caddian_node would have made of a recording."""

from dataclasses import dataclass, replace

import numpy as np

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.floor import Company
from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import Command, Report, State, Status
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.signs.action import Action
from onboard_common.times import clock_time


@dataclass(frozen=True)
class LogEntry:
    seconds: float  # since the recording's start
    text: str

    def __str__(self) -> str:
        return f"{self.seconds:8.1f} s  {self.text}"


def as_published(action: Action) -> tuple[FrameLabels, Company]:
    """With DiverAction's 32-bit numbers, so that a replay agrees with the node to the last bit."""
    score, *values = np.array([action.score, *action.probabilities.values()], np.float32).tolist()
    probabilities = dict(zip(action.probabilities, values, strict=True))
    divers = {
        diver_id: FrameLabels(guess.label, float(np.float32(guess.score)), guess.accepted)
        for diver_id, guess in action.by_diver.items()
    }
    frame = FrameLabels(action.label, score, action.accepted, probabilities)
    return frame, Company(action.diver_id or 0, divers)


def reason_of(status: Status) -> str:
    """A refusal's text without the advice to the diver."""
    return status.text.removeprefix("refused: ").rsplit("; ", 1)[0]


class RefusalFilter:
    """A refusal stays set while the node is ready, and may be said again while it waits."""

    def __init__(self) -> None:
        self._said: set[str] = set()  # since the wait began

    def is_new(self, status: Status) -> bool:
        """Give it every status, in order."""
        reason, said = reason_of(status), self._said
        self._said = said | {reason} if status.state == State.WAITING else set()
        is_refused = status.state in (State.WAITING, State.REFUSED) and bool(status.refusal)
        return is_refused and reason not in said


class DiveLog:
    """Runs a session, and lists read-backs, commands and refusals: its own, or recorded ones."""

    def __init__(self, settings: SessionSettings, language: Language) -> None:
        self.session = Session(settings, language)
        self.entries: list[LogEntry] = []
        self.commands = 0
        self._status = self.session.status
        self._refusals = RefusalFilter()
        self._read_back_at = 0  # the entry of the latest read-back

    def hear(self, stamp: int | None, action: Action) -> list[Report]:
        """What the node would publish on this pair. Still pictures cannot be timed."""
        if stamp is None:
            return []
        self.session.update(stamp, *as_published(action))
        return self.session.take_reports()

    def add(self, seconds: float, report: Report) -> None:
        if isinstance(report, Command):
            self.commands += 1
            words = f"{read_back(report.orders)} (confidence {report.confidence:.2f})"
            self.entries.append(LogEntry(seconds, f"command {report.id}: {words}"))
        elif isinstance(report, Status):
            self._on_status(report, seconds)

    def display(self, seconds: float) -> list[str]:
        """The clock, the signs so far and the status, as lines to draw on a picture."""
        status = self._status
        state = "listening" if status.state == State.LISTENING else status.text
        return [clock_time(seconds), f"signs: {' '.join(status.signs) or '-'}", state]

    def _on_status(self, status: Status, seconds: float) -> None:
        before, self._status = self._status, status
        if self._refusals.is_new(status):
            self.entries.append(LogEntry(seconds, status.text))
        elif status.state == State.CONFIRMING:
            self._read_back_at = len(self.entries)
            self.entries.append(LogEntry(seconds, f"read back: {status.read_back} (not confirmed)"))
        elif status.state == State.ACCEPTED and before.state == State.CONFIRMING:
            text = f"read back: {status.read_back} (confirmed)"
            self.entries[self._read_back_at] = replace(self.entries[self._read_back_at], text=text)
