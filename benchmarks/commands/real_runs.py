"""What CADDY's divers really signed, frame by frame, through the decoder."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

from benchmarks.commands.simulated_labels import (
    CADDIAN,
    CONFIRM_OFF,
    END,
    START,
    Conditions,
    LabelledDiver,
)
from dare_ros.caddian.grammar import Grammar, GrammarError, Order
from dare_ros.caddian.reports import Status

Run = tuple[str, int]  # a label and its frames
REST = 6.0  # seconds
MIN_FRAMES = 3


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
        signs = (label for label, frames in self.runs if frames >= fewest_frames)
        try:
            # A sign that a slip interrupts is one sign.
            return Grammar(CADDIAN, CONFIRM_OFF).parse(sign for sign, _ in groupby(signs))
        except GrammarError:
            return None


def read_scenarios(path: Path) -> list[list[Run]]:
    with path.open() as file:
        return [
            [(row["label name"], int(row["n"])) for row in rows]
            for _, rows in groupby(csv.DictReader(file), lambda row: row["scenario"])
        ]


def hold_lengths(scenarios: list[list[Run]], rate: float) -> list[list[float]]:
    """For each real sentence, the seconds of its signs that last `MIN_FRAMES` or more."""
    sentences: list[list[float]] = [[]]
    for label, frames in chain.from_iterable(scenarios):
        if frames >= MIN_FRAMES:
            sentences[-1].append(frames / rate)
        if label == END:
            sentences.append([])
    return [each for each in sentences if len(each) >= 3]


def replay(scenario: list[Run], rate: float, rests: bool) -> Iterator[Replayed]:
    """The file lacks the frames with no sign. With `rests`, each sentence stands between some."""
    diver = LabelledDiver(Conditions(), rate, CONFIRM_OFF, 0)
    rest = [("none", round(REST * rate))]

    def play(runs: list[Run]) -> None:
        for label, frames in runs:
            diver.show(label, frames / rate)

    play(rest)
    sentence: list[Run] = []
    for run in scenario:
        if not sentence and run[0] != START:
            play([run])
            continue
        sentence.append(run)
        if run[0] == END:
            play(rest if rests else [])
            diver.commands.clear()
            play(sentence + rest * 3 if rests else sentence)
            yield Replayed(sentence, diver.commands.copy(), diver.session.status)
            sentence = []


def verdict(sentence: Replayed) -> tuple[str, str]:
    """The kind of sentence, and what became of it."""
    signed = sentence.orders()
    if sentence.has_brief_sign:
        kind = "With a sign of one or two frames"
    else:
        kind = "Well-formed" if signed else "Ill-formed, empty or past the limits"
    if not sentence.commands:
        return kind, "refused"
    if sentence.commands == [signed]:
        return kind, "right"
    # Leaving out a brief sign is right only if the sentence has no reading with it.
    without_slips = [[sentence.orders(fewest_frames)] for fewest_frames in (2, 3, 4)]
    return kind, "slip ignored" if not signed and sentence.commands in without_slips else "wrong"
