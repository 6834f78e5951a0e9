"""The observation model: what each frame costs under each symbol.

A symbol is what the diver may really be showing. Symbols are numbered: REST is 0, then come the
language's signs, then "a sign that the language lacks", and last "any signing", which stands for a
jumble of labels that no single sign explains.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from operator import add
from typing import Any

from dare_ros.caddian.decoder.noise import NoiseModel
from dare_ros.caddian.decoder.settings import DecoderSettings
from dare_ros.caddian.language import UNKNOWN, Language
from dare_ros.signs.tree import NONE

REST = 0  # the symbol for no signing: a gap between signs, or a rest between messages


@dataclass(frozen=True)
class FrameLabels:
    """What the classifier made of one frame, as in the DiverAction message."""

    label: str
    score: float
    accepted: bool  # whether the classifier is sure enough of the label to act on it
    probabilities: Mapping[str, float] | None = None  # by label; without them the score is used

    @staticmethod
    def of(action: Any) -> "FrameLabels":
        """Read a DiverAction. If its probabilities do not match its labels, use its score."""
        labels, values = action.labels, action.probabilities
        if len(labels) != len(values):
            values = [action.score if label == action.label else 0.0 for label in labels]
        probabilities = dict(zip(labels, values, strict=True))
        return FrameLabels(action.label, action.score, action.accepted, probabilities)


@dataclass(slots=True)
class Totals:
    """A moment between two frames, with the cumulative sums over all frames before it.

    The lists are indexed by symbol. The sum over any stretch of frames is the difference between
    the totals at its two ends, so no frame has to be kept.
    """

    time: float  # seconds
    frames: int
    costs: list[float]  # nats
    probabilities: list[float]
    accepted: list[int]  # frames
    stamp: int = 0  # of the frame before this moment, in nanoseconds
    next_stamp: int = 0  # of the frame after this moment, once there is one


class ObservationModel:
    """Turns each frame into a cost for each symbol, and adds it to `totals`."""

    def __init__(self, language: Language, settings: DecoderSettings) -> None:
        self._settings = settings
        # The label of each symbol. A foreign sign and "any signing" are both reported as UNKNOWN.
        self.labels = (NONE, *language.signs, UNKNOWN, UNKNOWN)
        count = len(self.labels)
        self._foreign_sign = count - 2
        self.any_signing = count - 1
        self._symbols = dict.fromkeys(language.no_signs, REST)
        self._symbols |= {sign: symbol for symbol, sign in enumerate(language.signs, 1)}
        self.noise = NoiseModel(settings)
        self.totals = Totals(0.0, 0, [0.0] * count, [0.0] * count, [0] * count)
        self.likeliest = REST  # the likeliest symbol of the latest frame
        self.candidates = [REST]  # the symbols to which the latest frame gave a fair chance

    def add(self, frame: FrameLabels, seconds: float, stamp: int) -> None:
        """Take a frame that covers the last `seconds`, and whose stamp is in nanoseconds."""
        symbol = self._symbol_of(frame.label)
        probabilities = self._probabilities(frame)
        highest = max(probabilities)
        is_label_best = probabilities[symbol] == highest
        self.likeliest = symbol if is_label_best else probabilities.index(highest)
        self.candidates = [
            index
            for index, probability in enumerate(probabilities)
            if probability >= self._settings.min_candidate_probability or index == self.likeliest
        ]
        before = self.totals
        before.next_stamp = stamp
        accepted = before.accepted
        if frame.accepted and _valid_probability(frame.score):
            accepted = accepted.copy()
            accepted[symbol] += 1
        self.totals = Totals(
            time=before.time + seconds,
            frames=before.frames + 1,
            costs=list(map(add, before.costs, self._costs(probabilities, seconds, frame.accepted))),
            probabilities=list(map(add, before.probabilities, [*probabilities, 0.0])),
            accepted=accepted,
            stamp=stamp,
        )

    def _symbol_of(self, label: str) -> int:
        return self._symbols.get(label, self._foreign_sign)

    def _probabilities(self, frame: FrameLabels) -> list[float]:
        """Return the frame's probability for each symbol except "any signing"."""
        probabilities = [0.0] * self.any_signing
        for label, probability in (frame.probabilities or {frame.label: frame.score}).items():
            probabilities[self._symbol_of(label)] += _valid_probability(probability)
        probabilities[REST] **= self._settings.rest_exponent
        if not any(probabilities):
            # A sign whose score is not a number can never be accepted, but it is still signing.
            symbol = self._symbol_of(frame.label)
            is_signing = symbol != REST and not math.isfinite(frame.score)
            probabilities[symbol] = 1.0 if is_signing else self._settings.probability_floor
        return probabilities

    def _costs(self, probabilities: list[float], seconds: float, accepted: bool) -> list[float]:
        """Return the frame's cost under each symbol.

        The likeliest symbol costs nothing. Any other costs its log probability ratio against that
        one, scaled so that contradicting a fully certain frame costs exactly one misread.
        """
        floor, highest = self._settings.probability_floor, probabilities[self.likeliest]
        is_rest = self.likeliest == REST
        misread_cost = self.noise.update(self.likeliest, is_rest, seconds)
        scale = misread_cost / math.log(1 + 1 / floor)
        costs = [scale * math.log((highest + floor) / (each + floor)) for each in probabilities]
        if not is_rest and not accepted:
            # The classifier sees some sign, but is not sure which.
            costs[1:] = [self._settings.unaccepted_weight * each for each in costs[1:]]
        any_signing = min(costs[1:]) if is_rest else self._settings.any_signing_share * costs[REST]
        return [*costs, any_signing]


def _valid_probability(value: float) -> float:
    """Clip a value to at most 1. A value that is negative, NaN or infinite becomes 0."""
    return min(value, 1.0) if 0 < value < math.inf else 0.0
