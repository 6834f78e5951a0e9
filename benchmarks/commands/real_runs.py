"""What CADDY's divers really signed, frame by frame, through the decoder."""

import csv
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

Run = tuple[str, int]  # a label and its frames
REST = 6.0  # seconds
MIN_FRAMES = 3


@dataclass(frozen=True)
class Replayed:
    """One sentence: the runs from a start_comm to the next end_comm."""

    runs: list[Run]
    commands: list[tuple[Order, ...]]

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


def replay(scenario: list[Run], rate: float, rests: bool) -> list[Replayed]:
    """The file lacks the frames with no sign. With `rests`, each sentence stands between some.

    A command belongs to the latest sentence whose end sign has begun.
    """
    diver = LabelledDiver(Conditions(), rate, CONFIRM_OFF, 0)
    diver.rest(REST)
    replayed: list[Replayed] = []
    sentence: list[Run] = []
    for label, frames in scenario:
        if label == START and not sentence:
            diver.rest(REST * rests)
        if sentence or label == START:
            sentence.append((label, frames))
        is_over = bool(sentence) and label == END
        if is_over:
            diver.commands = []
            replayed.append(Replayed(sentence, diver.commands))
            sentence = []
        diver.show(label, frames / rate)
        diver.rest(3 * REST * (rests and is_over))
    diver.rest(REST)
    return replayed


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
