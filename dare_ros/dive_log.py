"""What caddian_node would have made of a recording."""

from dataclasses import dataclass, replace

import numpy as np

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.floor import Company
from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import Command, State, Status
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.results import report_message
from dare_ros.signs.action import Action
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.result_bag import ResultBag
from onboard_common.sources import Shot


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


class DiveLog:
    """Lists read-backs, commands and refusals, and writes the node's topics to `results`."""

    def __init__(
        self, settings: SessionSettings, language: Language, results: ResultBag | None
    ) -> None:
        self.session, self._results = Session(settings, language), results
        self.entries: list[LogEntry] = []
        self._status = self.session.status
        self._read_back_at = 0  # the entry of the latest read-back

    def add(self, shot: Shot, action: Action) -> Command | None:
        """Returns a command on the pair that sends it. Still pictures cannot be timed."""
        if shot.stamp is None or shot.elapsed is None:
            return None
        self.session.update(shot.stamp, *as_published(action))
        command = None
        for report in self.session.take_reports():
            if self._results:
                topic, name, fields = report_message(report, make_message)
                self._results.write(f"/{topic}", name, **fields)
            if isinstance(report, Command):
                command, words = report, read_back(report.orders)
                text = f"command {report.id}: {words} (confidence {report.confidence:.2f})"
                self.entries.append(LogEntry(shot.elapsed, text))
            elif isinstance(report, Status):
                self._on_status(report, shot.elapsed)
        return command

    def _on_status(self, status: Status, seconds: float) -> None:
        before, self._status = self._status, status
        if status.state == State.CONFIRMING:
            self._read_back_at = len(self.entries)
            self.entries.append(LogEntry(seconds, f"read back: {status.read_back} (not confirmed)"))
        elif status.state == State.ACCEPTED and before.state == State.CONFIRMING:
            text = f"read back: {status.read_back} (confirmed)"
            self.entries[self._read_back_at] = replace(self.entries[self._read_back_at], text=text)
        elif status.refusal and status.refusal != before.refusal:
            self.entries.append(LogEntry(seconds, status.text))
