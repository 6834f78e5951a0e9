"""Commands delivered, refused and wrong: on simulated frames, and on real divers' sequences."""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, cycle, islice
from pathlib import Path

from benchmarks.commands_replay import Replayed, read_scenarios, replay
from benchmarks.commands_simulation import (
    LEAD_IN,
    Conditions,
    Dive,
    Sentence,
    generated_sentences,
    outcomes,
)
from dare_ros.caddian.grammar import GrammarError, parse
from dare_ros.caddian.interpreter import InterpreterSettings
from onboard_common.tables import markdown_table

MISREADS = Conditions(misread=0.1)
BURSTS = Conditions(bursts_per_second=0.3)
FLAWED = Conditions(misread=0.03, blank=0.05, unsure=0.3, dropped=0.05, wrong_transitions=0.3)
CONFIRM = InterpreterSettings(confirm=True)
WIDE = InterpreterSettings(max_move=555, max_mosaic_side=555)
REPLAY_RATES = (4, 10)


@dataclass(frozen=True)
class Trial:
    name: str
    conditions: Conditions
    rates: tuple[int, ...] = (10, 30)
    settings: InterpreterSettings = field(default_factory=InterpreterSettings)
    per_dive: int = 20


MAIN_TRIAL = Trial("10% of frames misread", MISREADS)
TRIALS = (
    Trial("No fault", Conditions(), (5, 10)),
    replace(MAIN_TRIAL, rates=(5,)),
    Trial("The same, each sentence just after start-up", MISREADS, (10,), per_dive=1),
    Trial("The same, numbers of up to three digits", MISREADS, settings=WIDE),
    Trial("The same, 20% of frames dropped", replace(MISREADS, dropped=0.2)),
    Trial("1% of frames misread", Conditions(misread=0.01), (10,)),
    Trial("20% of frames misread", Conditions(misread=0.2)),
    Trial("10% of frames with no sign", Conditions(blank=0.1)),
    Trial("40% of frames right but unaccepted", Conditions(unsure=0.4)),
    Trial("A wrong sign in 30% of transitions", Conditions(wrong_transitions=0.3)),
    Trial("A flawed classifier", FLAWED),
    Trial("A burst every 3 s", BURSTS),
    Trial("A burst every 30 s", Conditions(bursts_per_second=0.03)),
    Trial("Uneven pace: gaps of 0.1 to 2 s", Conditions(gap=(0.1, 2)), (10,)),
    Trial("Repeats with no clear release", Conditions(release=(0.1, 0.4)), (10,)),
    Trial("2% of signs wholly unaccepted", Conditions(signs_unsure=0.02), (10,)),
    Trial("2% of signs wholly unseen", Conditions(signs_unseen=0.02), (10,)),
    Trial(
        "The same, refuse_pauses off",
        Conditions(signs_unseen=0.02),
        (10,),
        InterpreterSettings(refuse_pauses=False),
    ),
    Trial("2% of signs wholly misread", Conditions(signs_misread=0.02), (10,)),
    Trial("The same, confirm mode", Conditions(signs_misread=0.02), (10,), CONFIRM),
    Trial("A burst every 3 s, confirm mode", BURSTS, (10,), CONFIRM),
)


def read_sentences(path: Path) -> list[tuple[Sentence, Sentence]]:
    """Each as it was signed, and as its authors' classifier read it."""
    with path.open() as file:
        return [(row["signed"].split(), row["recognised"].split()) for row in csv.DictReader(file)]


def trial_rows(
    trial: Trial, caddy: Sequence[Sentence], count: int, seed: int
) -> Iterator[list[object]]:
    for rate in trial.rates:
        pairs = zip(cycle(caddy), generated_sentences(trial.settings, seed))
        sentences = islice(chain.from_iterable(pairs), count)
        found = outcomes(sentences, trial.conditions, rate, trial.settings, seed, trial.per_dive)
        share = f"{100 * found['delivered'] / count:.1f}%"
        yield [trial.name, rate, count, share, found["refused"], found["wrong"]]


def idle_rows(hours: float, seed: int) -> Iterator[list[object]]:
    for name, conditions, rate in (
        ("10% of frames misread", MISREADS, 5),
        ("10% of frames misread", MISREADS, 10),
        ("10% of frames misread", MISREADS, 30),
        ("Every frame a random sign", Conditions(misread=1), 10),
        ("A burst every 3 s", BURSTS, 10),
    ):
        dive = Dive(conditions, rate, InterpreterSettings(), seed)
        dive.rest(3600 * hours)
        yield [name, rate, f"{hours:g}", len(dive.commands)]


def misread_sentence_outcomes(
    sentences: Sequence[tuple[Sentence, Sentence]], seed: int
) -> Counter[str]:
    """The sentences that CADDY's classifier misread, each wrong sign held for its whole length."""
    counts: Counter[str] = Counter()
    settings = InterpreterSettings()
    for index, (signed, recognised) in enumerate(sentences):
        if signed != recognised:
            dive = Dive(Conditions(), 10, settings, seed + index)
            dive.rest(LEAD_IN)
            dive.sign(recognised)
            try:
                parse(recognised, settings)
                kind = "grammatical"
            except GrammarError:
                kind = "ungrammatical"
            counts[f"{kind}, {'wrong command' if dive.commands else 'refused'}"] += 1
    return counts


def verdict(sentence: Replayed) -> tuple[str, str]:
    """The kind of sentence, and what became of it."""
    signed = sentence.orders()
    if sentence.has_brief_sign:
        kind = "With a sign of one or two frames"
    else:
        kind = "Well-formed" if signed else "Ill-formed, empty or past the limits"
    if not sentence.commands:
        return kind, "refused" if sentence.status.refusal else "no reason given"
    if sentence.commands == [signed]:
        return kind, "right"
    # Leaving out a brief sign is right only if the sentence has no reading with it.
    without_slips = [[sentence.orders(fewest_frames)] for fewest_frames in (2, 3, 4)]
    return kind, "slip ignored" if not signed and sentence.commands in without_slips else "wrong"


def replay_rows(path: Path, results: Sequence[str]) -> Iterator[list[object]]:
    scenarios = read_scenarios(path)
    for rate in REPLAY_RATES:
        for rests in (True, False):
            counts = Counter(
                verdict(each) for scenario in scenarios for each in replay(scenario, rate, rests)
            )
            for kind in sorted({kind for kind, _ in counts}, reverse=True):
                yield [kind, rate, "yes" if rests else "no", *(counts[kind, r] for r in results)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caddy", type=Path, help="holds sentences.csv and gesture_runs.csv")
    parser.add_argument("--sentences", type=int, default=10000, help="a fifth in the other trials")
    parser.add_argument("--idle-hours", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    count, seed = arguments.sentences, arguments.seed
    sentences = read_sentences(arguments.caddy / "sentences.csv")
    signed = [each for each, _ in sentences]

    rows = list(trial_rows(MAIN_TRIAL, signed, count, seed))
    rows += [row for each in TRIALS for row in trial_rows(each, signed, max(count // 5, 1), seed)]
    header = ["Simulated frames", "Hz", "Sentences", "Delivered", "Refused", "Wrong"]
    print(markdown_table(header, rows), end="\n\n", flush=True)
    header = ["No diver, simulated frames", "Hz", "Hours", "Commands"]
    print(markdown_table(header, idle_rows(arguments.idle_hours, seed)), end="\n\n")
    misread = sorted(misread_sentence_outcomes(sentences, seed).items())
    print(markdown_table(["As CADDY's classifier misread them", "Sentences"], misread), end="\n\n")
    results = ("right", "refused", "no reason given", "slip ignored", "wrong")
    header = ["Real sequences", "Hz", "Rests", *(result.capitalize() for result in results)]
    print(markdown_table(header, replay_rows(arguments.caddy / "gesture_runs.csv", results)))


if __name__ == "__main__":
    main()
