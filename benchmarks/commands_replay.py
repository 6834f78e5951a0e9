"""What CADDY's divers really signed, frame by frame, through the interpreter."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from dare_ros.caddian.grammar import END, START, GrammarError, Limits, Order, parse
from dare_ros.caddian.holds import MIN_FRAMES
from dare_ros.caddian.interpreter import Interpreter, InterpreterSettings
from dare_ros.caddian.reports import Status

Run = tuple[str, int]  # a label and its frames
REST = 6.0  # seconds


@dataclass(frozen=True)
class Replayed:
    """One sentence: the runs from a start_comm to the next end_comm."""

    runs: list[Run]
    commands: list[tuple[Order, ...]]
    status: Status  # once it has been played

    @property
    def has_brief_sign(self) -> bool:
        return any(frames < MIN_FRAMES for _, frames in self.runs)

    def orders(self, fewest_frames: int = 1) -> tuple[Order, ...] | None:
        """What the signs of that many frames say, if they are a message within the limits."""
        try:
            return parse(
                (label for label, frames in self.runs if frames >= fewest_frames), Limits()
            )
        except GrammarError:
            return None


def read_scenarios(path: Path) -> list[list[Run]]:
    with path.open() as file:
        return [
            [(row["label name"], int(row["n"])) for row in rows]
            for _, rows in groupby(csv.DictReader(file), lambda row: row["scenario"])
        ]


class _Player:
    def __init__(self, rate: float) -> None:
        self.interpreter = Interpreter(InterpreterSettings())
        self._rate, self._frame = rate, 0

    def play(self, runs: list[Run]) -> list[tuple[Order, ...]]:
        commands = []
        for label, frames in runs:
            for _ in range(frames):
                self._frame += 1
                stamp = round(self._frame / self._rate * 1e9)
                if command := self.interpreter.update(stamp, label, 0.95, label != "none"):
                    commands.append(command.orders)
        return commands


def replay(scenario: list[Run], rate: float, rests: bool) -> Iterator[Replayed]:
    """The file lacks the frames with no sign. With `rests`, each sentence stands between some."""
    player, rest = _Player(rate), [("none", round(REST * rate))]
    player.play(rest)
    sentence: list[Run] = []
    for run in scenario:
        if not sentence and run[0] != START:
            player.play([run])
            continue
        sentence.append(run)
        if run[0] == END:
            commands = player.play(rest + sentence + rest * 3 if rests else sentence)
            yield Replayed(sentence, commands, player.interpreter.status)
            sentence = []
