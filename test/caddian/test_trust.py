"""The command benchmark's claims, on fewer sentences. Frames are simulated; real runs are named."""

from collections import Counter
from itertools import islice

import pytest

from benchmarks.commands import (
    FLAWED,
    MISREADS,
    idle_rows,
    misread_sentence_outcomes,
    read_sentences,
    verdict,
)
from benchmarks.commands_replay import read_scenarios, replay
from benchmarks.commands_simulation import Conditions, generated_sentences, outcomes
from dare_ros.caddian.grammar import SIGNS
from dare_ros.caddian.interpreter import InterpreterSettings

COUNT = 400


def trial(conditions, rate=10, **parameters):
    settings = InterpreterSettings(**parameters)
    sentences = islice(generated_sentences(settings, seed=5), COUNT)
    return outcomes(sentences, conditions, rate, settings, seed=5)


def test_generated_sentences_have_every_sign_and_long_and_repeated_numbers():
    texts = [
        " ".join(each) for each in islice(generated_sentences(InterpreterSettings(), 5), COUNT)
    ]
    assert {sign for text in texts for sign in text.split()} == SIGNS
    assert all(any(digits in text for text in texts) for digits in ("two two", "three one"))


@pytest.mark.parametrize("rate", [10, 30])
def test_scattered_misreads_lose_few_commands_and_change_none(rate):
    found = trial(MISREADS, rate)
    assert found["delivered"] >= 0.97 * COUNT
    assert not found["wrong"]


@pytest.mark.parametrize(
    ("conditions", "least"),
    [
        (Conditions(), 1.0),
        (Conditions(unsure=0.4), 0.9),
        (Conditions(wrong_transitions=0.3), 0.9),
        (Conditions(misread=0.1, dropped=0.2), 0.8),
        (FLAWED, 0.85),
        (Conditions(bursts_per_second=0.03), 0.7),
        (Conditions(signs_unsure=0.02), 0.7),
        (Conditions(signs_unseen=0.02), 0.7),
    ],
)
def test_other_faults_cost_refusals_and_not_wrong_commands(conditions, least):
    found = trial(conditions)
    assert found["delivered"] >= least * COUNT
    assert not found["wrong"]


def test_confirm_mode_stops_whole_signs_misread():
    conditions = Conditions(signs_misread=0.03)
    confirmed = trial(conditions, confirm=True)
    assert trial(conditions)["wrong"] > 0 == confirmed["wrong"]
    assert confirmed["delivered"] > COUNT / 2


def test_idle_noise_gives_no_command():
    assert {commands for *_, commands in idle_rows(hours=0.25, seed=5)} == {0}


def test_no_sentence_that_caddy_misread_into_nonsense_gives_a_command(data):
    found = misread_sentence_outcomes(read_sentences(data / "caddy/sentences.csv"), seed=5)
    assert found["ungrammatical, refused"] >= 108


@pytest.mark.parametrize("rate", [4, 10])
def test_what_real_divers_signed(data, rate):
    scenarios = read_scenarios(data / "caddy/gesture_runs.csv")
    rested = [each for scenario in scenarios for each in replay(scenario, rate, rests=True)]
    found = Counter(map(verdict, rested))
    assert {result: n for (kind, result), n in found.items() if kind == "Well-formed"} == {
        "right": 49
    }
    brief_digits = [
        each for each in rested if {(digit, 1) for digit in ("one", "two", "three")} & {*each.runs}
    ]
    assert brief_digits
    assert all(not each.commands and each.status.refusal for each in brief_digits)
    unrested = [each for scenario in scenarios for each in replay(scenario, rate, rests=False)]
    assert "wrong" not in {verdict(each)[1] for each in rested + unrested}
