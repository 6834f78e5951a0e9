"""Score whole dives from pixels to commands: rendered ones, and ones spliced from real pairs.

Confirmation is off, so that every misread message would show as a wrong command.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands.simulated_labels import (
    CADDIAN,
    CONFIRM_OFF,
    Sentence,
    generated_sentences,
    outcome,
)
from benchmarks.divers.sample import Change, Views
from dare_ros.caddian.grammar import Grammar
from dare_ros.caddian.reports import Command
from dare_ros.caddian.session import Session
from dare_ros.dive_log import as_published
from dare_ros.divers.findings import InView
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import OPENING, Dive
from onboard_common.images.frames import Frame
from onboard_common.progress import track

RATE = 10  # frames a second
MOST_SIGNS = 7  # in one message
OPENING_SEEN = 0.5  # seconds; the opening's earlier frames repeat the first one's answer
# The frames of a spliced dive.
HOLD = 12  # for each sign
REST = 5  # after each sign
CLOSING = 18  # after the message


def sentences(count: int, seed: int) -> list[Sentence]:
    """Return short, valid messages."""
    short = (each for each in generated_sentences(CONFIRM_OFF, seed) if len(each) <= MOST_SIGNS)
    return list(islice(short, count))


def dive_outcome(model: Classifier, pairs: Iterable[Views], signs: Sentence) -> str:
    """Return what became of the message `signs`. `pairs` begin OPENING_SEEN before its start."""
    observer, session, index = DiverObserver(model), Session(CONFIRM_OFF, CADDIAN), 0
    for number, (left, right) in enumerate(pairs):
        action = observer.observe(Frame(left), Frame(right), stamp=number * 10**9 // RATE).action
        for _ in range(1 if index else round((OPENING - OPENING_SEEN) * RATE)):
            index += 1
            session.update(index * 10**9 // RATE, *as_published(action))
    sent = [each.orders for each in session.take_reports() if isinstance(each, Command)]
    return outcome(sent, Grammar(CADDIAN, CONFIRM_OFF).parse(signs))


def rendered_outcomes(model: Classifier, count: int, seed: int) -> Counter[str]:
    """Count the outcomes of dives, each with its own water and diver, who is 1 to 2.5 m away.

    In half of them the hand is not lowered between signs.
    """
    counts = Counter[str]()
    for number, signs in enumerate(track(sentences(count, seed), "rendering"), seed * 10**6):
        dive = Dive(signs, number, 1 + number % 7 / 4, lowers_hand=number % 2 == 0)
        random, times = np.random.default_rng(number), np.arange(dive.seconds * RATE) / RATE
        pairs = (
            dive.scene_at(time).pair(random) for time in times[times >= OPENING - OPENING_SEEN]
        )
        counts[dive_outcome(model, pairs, signs)] += 1
    return counts


def _painted_out(model: Classifier, views: Views) -> Views | None:
    """Return the pair without its signing hand, or None if the model finds no hand in both."""
    hand = model.classify(Frame(views[0]), Frame(views[1])).hand
    if not hand or not hand.disparity:
        return None
    masks = np.zeros((2, *views[0].shape[:2]), np.uint8)
    for mask, shift in zip(masks, (0, hand.disparity), strict=True):
        x0, y0, x1, y1 = np.add(hand.box, (-12 - shift, -12, 12 - shift, 12)).astype(int).clip(0)
        mask[y0:y1, x0:x1] = 1
    left, right = (
        cv2.inpaint(*each, 3, cv2.INPAINT_TELEA) for each in zip(views, masks, strict=True)
    )
    return left, right


class _RepeatingClassifier(Classifier):
    """Runs the detector once on each picture, since a spliced dive shows the same ones again."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._found: dict[tuple[int, float, bool], InView] = {}

    def find(self, left: Frame, min_score: float = 1, any_hand: bool = False) -> InView:
        key = (zlib.crc32(left.bgr().tobytes()), min_score, any_hand)
        if key not in self._found:
            self._found[key] = super().find(left, min_score, any_hand)
        return self._found[key]


class Splicer:
    """Makes dives from real pairs. For a rest, it paints the hand out of the previous sign."""

    def __init__(self, folder: Path, sample: list[tuple[str, Views]]) -> None:
        self._model = model = _RepeatingClassifier(folder)
        self._pairs: dict[tuple[str, str], list[Views]] = defaultdict(list)
        for label, views in sample:
            self._pairs[label, label].append(views)
            if label != "mosaic" and (rest := _painted_out(model, views)):
                self._pairs[NONE, label] = [rest]

    def outcomes(self, change: Change, count: int, seed: int) -> Counter[str]:
        """Count the outcomes of `count` dives whose pictures have all had that change."""
        pairs = {
            key: [(change(left), change(right)) for left, right in own]
            for key, own in self._pairs.items()
        }

        def frames(signs: Sentence) -> Iterator[Views]:
            rest = pairs[NONE, "start_comm"]
            yield from rest * round(OPENING_SEEN * RATE)
            for sign in signs:
                own, rest = pairs[sign, sign], pairs.get((NONE, sign), rest)
                yield from (own[index * len(own) // HOLD] for index in range(HOLD))
                yield from rest * REST
            yield from rest * CLOSING

        return Counter(
            dive_outcome(self._model, frames(signs), signs) for signs in sentences(count, seed)
        )
