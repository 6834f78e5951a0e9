"""The claims of the command benchmark, checked on fewer sentences."""

import csv
from collections import Counter
from itertools import islice

import pytest

from benchmarks.commands.__main__ import FLAWED, LOOK_ALIKES, UNIFORM, accident_rows
from benchmarks.commands.measured_bursts import load_dives
from benchmarks.commands.real_runs import read_scenarios, replay, verdict
from benchmarks.commands.simulated_classifier import Conditions
from benchmarks.commands.simulated_labels import (
    CADDIAN,
    CONFIRM_OFF,
    LEAD_IN,
    LabelledDiver,
    generated_sentences,
    outcomes,
)
from dare_ros.caddian.grammar import Grammar, GrammarError, Order
from dare_ros.caddian.session import SessionSettings

COUNT = 100


def trial(conditions, settings=CONFIRM_OFF):
    sentences = islice(generated_sentences(settings, seed=5), COUNT)
    return outcomes(sentences, conditions, 10, settings, seed=5)


def test_generated_sentences_have_every_sign_and_long_and_repeated_numbers():
    texts = [" ".join(each) for each in islice(generated_sentences(CONFIRM_OFF, 5), COUNT)]
    assert {sign for text in texts for sign in text.split()} == set(CADDIAN.signs)
    assert all(any(digits in text for text in texts) for digits in ("two two", "three one"))


@pytest.mark.parametrize(
    ("conditions", "least"),
    [
        (Conditions(), 1.0),
        (LOOK_ALIKES, 0.95),
        (Conditions(look_alike=0.02), 0.98),
        (UNIFORM, 0.98),
        (FLAWED, 0.9),
        (Conditions(bursts_per_second=0.03), 0.85),
        (Conditions(signs_unsure=0.02), 0.7),
        (Conditions(signs_unseen=0.02), 0.7),
    ],
)
def test_faults_cost_refusals_and_not_wrong_commands(conditions, least):
    found = trial(conditions)
    assert found["delivered"] >= least * COUNT
    assert found["delivered"] + found["refused"] == COUNT


def test_the_model_s_measured_errors_cost_refusals_and_not_wrong_commands():
    measured, found = load_dives(), Counter()
    sentences, settings = generated_sentences(CONFIRM_OFF, seed=5), SessionSettings()
    replays = [Conditions(replayed=dive) for dive in measured.dives]
    for conditions in (*replays, *[Conditions(measured=measured.pooled())] * 3):
        found += outcomes(islice(sentences, 2), conditions, 10, settings, seed=found.total())
    assert found["wrong"] == 0 < found["refused"] < found["delivered"]


def test_confirmation_stops_whole_signs_misread():
    conditions = Conditions(signs_misread=0.08)
    confirmed = trial(conditions, SessionSettings())
    assert trial(conditions)["wrong"] > 0 == confirmed["wrong"]
    assert confirmed["delivered"] > COUNT / 4


def test_no_accident_confirms():
    for _, scenes, read_back, sent in accident_rows(120, seed=5):
        assert (read_back > 0.9 * scenes, sent) == (True, 0)


def test_idle_noise_gives_no_command_and_does_not_hide_the_next():
    diver = LabelledDiver(UNIFORM, 10, CONFIRM_OFF, 5)
    diver.rest(600)
    diver.sign(["start_comm", "boat", "end_comm"])
    assert diver.commands == [(Order("boat"),)]


def test_no_sentence_that_caddy_misread_into_nonsense_gives_a_command(data):
    def is_nonsense(signs):
        try:
            return not Grammar(CADDIAN, CONFIRM_OFF).parse(signs)
        except GrammarError:
            return True

    with (data / "caddy/sentences.csv").open() as file:
        read = [row["recognised"].split() for row in csv.DictReader(file)]
    nonsense = list(filter(is_nonsense, read))
    assert len(nonsense) >= 108
    for seed, signs in enumerate(nonsense):
        diver = LabelledDiver(Conditions(), 10, CONFIRM_OFF, seed)
        diver.rest(LEAD_IN)
        diver.sign(signs)
        assert not diver.commands, signs


@pytest.mark.parametrize("rate", [4, 10])
def test_what_real_divers_signed(data, rate):
    scenarios = read_scenarios(data / "caddy/gesture_runs.csv")
    found = Counter(verdict(each) for runs in scenarios for each in replay(runs, rate, rests=True))
    assert {result: n for (kind, result), n in found.items() if kind == "Well-formed"} == {
        "right": 49
    }
    assert "wrong" not in {result for _, result in found}
