"""The results of reading one stereo pair, from a classifier's answer to the published action."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onboard_common.arrays import Box

UNKNOWN_DIVER = 0  # in place of a track id


@dataclass(frozen=True)
class Hand:
    """The signing hand, or both hands of a two-handed sign."""

    box: Box
    """(x0, y0, x1, y1) in pixels of the left image."""
    disparity: float | None
    """The hand's x in the left view minus its x in the right one, or None if it was not matched."""


@dataclass(frozen=True)
class Prediction:
    """The best label with its score, and the probability of each label.

    The probabilities sum to less than 1 when there is doubt about the hand itself.
    """

    label: str
    score: float
    probabilities: dict[str, float] = field(default_factory=dict)

    def scaled(self, factor: float) -> "Prediction":
        """Return this prediction with the score and every probability multiplied by `factor`."""
        probabilities = {label: factor * each for label, each in self.probabilities.items()}
        return Prediction(self.label, factor * self.score, probabilities)


@dataclass(frozen=True)
class Reading:
    """What one diver shows, or what the whole pair shows if the model knows no divers."""

    prediction: Prediction
    hand: Hand | None = None
    may_accept: bool = True
    """False for a hand with no diver, unless the model judges hands. No threshold accepts it."""
    diver_id: int | None = None


class Guess(NamedTuple):
    """A label, its score, and whether that is sure enough to act on."""

    label: str
    score: float
    accepted: bool


@dataclass(frozen=True)
class Action:
    """The result for one stereo pair, as `diver/action` publishes it."""

    label: str
    score: float
    """The product of the probabilities down the tree, lowered by any doubt about the hand."""
    accepted: bool
    hand: Hand | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    """The probability of each of the model's labels."""
    diver_id: int | None = None
    """The track id of the diver who shows `label`."""
    by_diver: dict[int, Guess] = field(default_factory=dict)
    """What each tracked diver shows, by track id."""
    ownerless: tuple[Guess, ...] = ()
    """What further hands show whose diver is not known. They can only stop the vehicle."""

    def guesses(self) -> list[tuple[int, Guess]]:
        """Return every guess with its diver's id, or with `UNKNOWN_DIVER` if it has none."""
        return [*self.by_diver.items(), *((UNKNOWN_DIVER, guess) for guess in self.ownerless)]

    def __str__(self) -> str:
        return f"{self.label} {self.score:.2f}{'' if self.accepted else ' (not accepted)'}"
