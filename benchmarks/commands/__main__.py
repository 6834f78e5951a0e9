"""`python -m benchmarks.commands CADDY_FOLDER` prints the tables of the manual."""

import argparse
import csv
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from pathlib import Path

from benchmarks.commands.accidents import SCENES, accidents
from benchmarks.commands.real_runs import hold_lengths, read_scenarios, replay, verdict
from benchmarks.commands.simulated_labels import (
    CONFIRM_OFF,
    Conditions,
    LabelledDiver,
    Sentence,
    generated_sentences,
    outcomes,
)
from benchmarks.tables import print_table
from dare_ros.caddian.session import SessionSettings

LOOK_ALIKES, UNIFORM = Conditions(look_alike=0.1), Conditions(misread=0.1)
FLAWED = Conditions(misread=0.03, blank=0.05, unsure=0.3, dropped=0.05, wrong_transitions=0.3)
RESULTS = ("refused", "wrong", "false stop")
REPLAY_RATES = (4, 10)


@dataclass(frozen=True)
class FaultCase:
    name: str
    conditions: Conditions
    rates: tuple[int, ...] = (10,)
    share: float = 0.1  # of --sentences
    settings: SessionSettings = CONFIRM_OFF


def trials(real_holds: list[list[float]]) -> list[FaultCase]:
    confirm = SessionSettings()
    return [
        FaultCase("Look-alike bursts, 10%", LOOK_ALIKES, share=1),
        FaultCase("Uniform misreads, 10%", UNIFORM, share=1),
        FaultCase("Look-alike bursts, 10%", LOOK_ALIKES, (5, 30)),
        FaultCase("Uniform misreads, 10%", UNIFORM, (5, 30)),
        FaultCase(
            "Look-alike bursts, 10%, may join",
            replace(LOOK_ALIKES, bursts_join=True),
            share=0.5,
        ),
        FaultCase("The same, confirm on", replace(LOOK_ALIKES, bursts_join=True), settings=confirm),
        *(FaultCase(f"Look-alike bursts, {n}%", Conditions(look_alike=n / 100)) for n in (5, 2, 1)),
        *(FaultCase(f"Uniform misreads, {n}%", Conditions(misread=n / 100)) for n in (5, 1)),
        FaultCase("No fault", Conditions(), (5, 10, 30)),
        FaultCase("Real hold lengths", Conditions(real_holds=real_holds)),
        FaultCase("The same, with look-alike bursts", replace(LOOK_ALIKES, real_holds=real_holds)),
        FaultCase("A flawed classifier", FLAWED),
        FaultCase("A long burst every 30 s", Conditions(bursts_per_second=0.03)),
        FaultCase("Uneven pace: gaps of 0.1 to 2 s", Conditions(gap=(0.1, 2))),
        FaultCase("2% of signs wholly unaccepted", Conditions(signs_unsure=0.02)),
        FaultCase("2% of signs wholly unseen", Conditions(signs_unseen=0.02)),
        FaultCase("2% of signs wholly misread", Conditions(signs_misread=0.02)),
        FaultCase("The same, confirm on", Conditions(signs_misread=0.02), settings=confirm),
    ]


def trial_rows(
    trial: FaultCase, caddy: Sequence[Sentence], most: int, seed: int
) -> Iterator[list[object]]:
    count = max(round(trial.share * most), 1)
    for rate in trial.rates:
        pairs = zip(cycle(caddy), generated_sentences(trial.settings, seed))
        sentences, started = islice(chain.from_iterable(pairs), count), time.process_time()
        found = outcomes(sentences, trial.conditions, rate, trial.settings, seed)
        ms = 1e3 * (time.process_time() - started) / found["frames"]
        share = f"{100 * found['delivered'] / count:.1f}%"
        yield [trial.name, rate, count, share, *(found[each] for each in RESULTS), f"{ms:.3f}"]


def accident_rows(count: int, seed: int) -> Iterator[list[object]]:
    for scene in SCENES:
        each = -(-count // (2 * len(SCENES)))
        found = accidents(scene, Conditions(), each, seed) + accidents(
            scene, LOOK_ALIKES, each, seed + 1
        )
        yield [scene, 2 * each, found["read back"], found["sent"]]


def idle_rows(hours: float, seed: int) -> Iterator[list[object]]:
    for name, conditions in (
        ("Bursts, 10%", LOOK_ALIKES),
        ("Every frame a random sign", Conditions(misread=1)),
    ):
        diver = LabelledDiver(conditions, 10, CONFIRM_OFF, seed)
        diver.rest(3600 * hours)
        yield [name, f"{hours:g}", len(diver.commands)]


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
    parser.add_argument("--sentences", type=int, default=10000, help="a tenth in the lesser trials")
    parser.add_argument("--idle-hours", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    count, seed, runs = arguments.sentences, arguments.seed, arguments.caddy / "gesture_runs.csv"
    with (arguments.caddy / "sentences.csv").open() as file:
        signed = [row["signed"].split() for row in csv.DictReader(file)]

    chosen = trials(hold_lengths(read_scenarios(runs), 10))
    print_table(
        ["simulated labels", "Hz", "messages", "delivered", *RESULTS, "ms a frame"],
        (row for trial in chosen for row in trial_rows(trial, signed, count, seed)),
    )
    print_table(["with confirm on", "scenes", "read back", "sent"], accident_rows(count, seed))
    print_table(["no diver", "hours", "commands"], idle_rows(arguments.idle_hours, seed))
    results = ("right", "refused", "slip ignored", "wrong")
    print_table(["real sequences", "Hz", "rests", *results], replay_rows(runs, results))


if __name__ == "__main__":
    main()
