"""The decoder's observation model: what each frame costs under each sign, or under a rest.

Costs are negative log likelihoods, in nats.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from operator import add
from typing import Any

from dare_ros.caddian.decoder.noise import NoiseModel
from dare_ros.caddian.language import UNKNOWN, Language
from dare_ros.signs.tree import NONE

REST = 0  # the symbol of no signing; then come the language's signs, UNKNOWN, and any signing
FLOOR = 0.02  # added to each probability, since a classifier is surer than it should be
CANDIDATE = 0.15  # the least probability at which a sign may begin
JUMBLE_SHARE = 0.6  # of a rest's cost, for signing that no one label fits
MAX_FOREIGN_LABELS = 20


@dataclass(frozen=True)
class FrameLabels:
    """What DiverAction says of one frame."""

    label: str
    score: float
    accepted: bool
    probabilities: Mapping[str, float] | None = None

    @staticmethod
    def of(action: Any) -> "FrameLabels":
        """From the message. Probabilities that do not match their labels count as unknown."""
        labels, values = action.labels, action.probabilities
        matched = dict(zip(labels, values, strict=True)) if len(labels) == len(values) else None
        return FrameLabels(action.label, action.score, action.accepted, matched)


@dataclass(frozen=True, slots=True)
class Totals:
    """Sums over all frames up to a moment, for each symbol. A stretch's sums are a difference."""

    time: float  # seconds
    frames: int
    costs: list[float]
    probabilities: list[float]
    accepted: list[int]  # frames


def _share(value: float) -> float:
    return min(value, 1.0) if 0 < value < math.inf else 0.0


class Evidence:
    def __init__(self, language: Language) -> None:
        self.labels = (NONE, *language.signs, UNKNOWN, UNKNOWN)  # of each symbol
        self._unknown, self.any_signing = len(self.labels) - 2, len(self.labels) - 1
        self._symbols = dict.fromkeys(("", NONE, *language.rests), REST)
        self._symbols |= {sign: index for index, sign in enumerate(language.signs, 1)}
        count = len(self.labels)
        self.totals = Totals(0.0, 0, [0.0] * count, [0.0] * count, [0] * count)
        self.leader = REST  # the likeliest symbol of the last frame
        self.candidates: list[int] = [REST]
        self.foreign_labels: list[str] = []  # accepted, though the language lacks them
        self.noise = NoiseModel()

    def add(self, frame: FrameLabels, seconds: float) -> None:
        """Take the frame that covers the last `seconds`."""
        symbol = self._symbols.get(frame.label, self._unknown)
        probabilities = self._probabilities(frame)
        highest = max(probabilities)
        leader = symbol if probabilities[symbol] == highest else probabilities.index(highest)
        self.candidates = [
            index
            for index, each in enumerate(probabilities)
            if each >= CANDIDATE or index == leader
        ]
        self.leader = leader
        weight = self.noise.misread_cost(leader, leader == REST, seconds) / math.log(1 + 1 / FLOOR)
        costs = [weight * math.log((highest + FLOOR) / (each + FLOOR)) for each in probabilities]
        costs.append(JUMBLE_SHARE * costs[REST] if leader != REST else min(costs[1:]))
        before = self.totals
        accepted = before.accepted
        if frame.accepted and _share(frame.score):
            accepted = accepted.copy()
            accepted[symbol] += 1
            if symbol == self._unknown:
                self._note_foreign(frame.label[:64])
        self.totals = Totals(
            before.time + seconds,
            before.frames + 1,
            list(map(add, before.costs, costs)),
            list(map(add, before.probabilities, [*probabilities, 0.0])),
            accepted,
        )

    def _probabilities(self, frame: FrameLabels) -> list[float]:
        """Of each symbol but the last. True rests are sure, so a doubtful one counts less."""
        probabilities = [0.0] * self.any_signing
        for label, probability in (frame.probabilities or {frame.label: frame.score}).items():
            probabilities[self._symbols.get(label, self._unknown)] += _share(probability)
        probabilities[REST] **= 3
        if not any(probabilities):
            probabilities[self._symbols.get(frame.label, self._unknown)] = FLOOR
        return probabilities

    def _note_foreign(self, label: str) -> None:
        if label not in self.foreign_labels and len(self.foreign_labels) < MAX_FOREIGN_LABELS:
            self.foreign_labels.append(label)
