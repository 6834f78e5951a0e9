"""Replay what the divers of the CADDY data set really signed, frame by frame.

The input is gesture_runs.csv. Each of its rows is a run: consecutive frames with one label.
"""

import csv
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

from benchmarks.commands.simulated_classifier import Conditions
from benchmarks.commands.simulated_labels import (
    CADDIAN,
    CONFIRM_OFF,
    END,
    START,
    LabelledDiver,
)
from dare_ros.caddian.grammar import Grammar, GrammarError, Order

Run = tuple[str, int]  # a label and its frames
REST = 6.0  # seconds that are put before a sentence
LONG_REST = 18.0  # seconds that are put after it, enough for every timeout
MIN_FRAMES = 3  # a shorter run is too brief to be a deliberate sign
MIN_SIGNS = 3  # the shortest valid sentence


@dataclass(frozen=True)
class Replayed:
    """One sentence, from a start_comm to the next end_comm, and the commands that it gave."""

    runs: list[Run]
    commands: list[tuple[Order, ...]]

    @property
    def has_brief_sign(self) -> bool:
        return any(frames < MIN_FRAMES for _, frames in self.runs)

    def orders(self, fewest_frames: int = 1) -> tuple[Order, ...] | None:
        """Parse the runs of at least `fewest_frames`. Return None if they are no valid message."""
        signs = (label for label, frames in self.runs if frames >= fewest_frames)
        try:
            # Where a brief run was left out, its two equal neighbours are one sign.
            return Grammar(CADDIAN, CONFIRM_OFF).parse(sign for sign, _ in groupby(signs))
        except GrammarError:
            return None


def read_scenarios(path: Path) -> list[list[Run]]:
    """Return the runs of each recording, in time order."""
    with path.open() as file:
        return [
            [(row["label name"], int(row["n"])) for row in rows]
            for _, rows in groupby(csv.DictReader(file), lambda row: row["scenario"])
        ]


def hold_lengths(scenarios: list[list[Run]], rate: float) -> list[list[float]]:
    """Return the seconds of each sentence's signs at `rate` frames a second, without brief runs."""
    sentences: list[list[float]] = [[]]
    for label, frames in chain.from_iterable(scenarios):
        if frames >= MIN_FRAMES:
            sentences[-1].append(frames / rate)
        if label == END:
            sentences.append([])
    return [each for each in sentences if len(each) >= MIN_SIGNS]


def replay(scenario: list[Run], rate: float, rests: bool) -> list[Replayed]:
    """Play one recording to a session, with confirmation off, and return its sentences.

    The file lacks the frames with no sign. With `rests`, such frames are put around each sentence.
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
        diver.rest(LONG_REST * (rests and is_over))
    diver.rest(REST)
    return replayed


def verdict(sentence: Replayed) -> tuple[str, str]:
    """Return the kind of the sentence, and what became of it."""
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
