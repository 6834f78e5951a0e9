"""Pixels to commands: rendered dives through the default model and the decoder."""

from collections import Counter
from itertools import islice

import numpy as np

from benchmarks.commands.simulated_labels import CADDIAN, CONFIRM_OFF, generated_sentences, outcome
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import Grammar
from dare_ros.caddian.reports import Command
from dare_ros.caddian.session import Session
from dare_ros.signs.classifier import Classifier
from dare_ros.simulation.dive import OPENING, Dive
from onboard_common.images.frames import Frame
from onboard_common.progress import track

RATE = 10
MOST_SIGNS = 7
FIRST_RENDERED = round((OPENING - 0.5) * RATE)  # the frames before it count as `none`


def rendered_outcomes(count: int, seed: int) -> Counter[str]:
    """Each dive has its own diver and water, 1 to 2 m away. In half, the hand is never lowered."""
    classifier, counts = Classifier(), Counter[str]()
    short = (each for each in generated_sentences(CONFIRM_OFF, seed) if len(each) <= MOST_SIGNS)
    for number, signs in enumerate(track(list(islice(short, count)), "rendering"), seed * 10**6):
        dive = Dive(signs, number, 1 + number % 11 / 10, lowers_hand=number % 2 == 0)
        session, random = Session(CONFIRM_OFF, CADDIAN), np.random.default_rng(number)
        for index in range(FIRST_RENDERED):
            session.update((index + 1) * 10**9 // RATE, FrameLabels("none", 1.0, False))
        for index in range(FIRST_RENDERED, int(dive.seconds * RATE)):
            left, right = dive.scene_at(index / RATE).pair(random)
            action = classifier.classify(Frame(left), Frame(right))
            frame = FrameLabels(action.label, action.score, action.accepted, action.probabilities)
            session.update((index + 1) * 10**9 // RATE, frame)
        sent = [each.orders for each in session.take_reports() if isinstance(each, Command)]
        counts[outcome(sent, Grammar(CADDIAN, CONFIRM_OFF).parse(signs))] += 1
    return counts
