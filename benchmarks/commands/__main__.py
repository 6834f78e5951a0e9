"""`python -m benchmarks.commands CADDY_FOLDER` prints the tables of docs/command_benchmarks.md."""

import argparse
import csv
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from pathlib import Path

from benchmarks.commands.accidents import SCENES, accidents
from benchmarks.commands.corrections import (
    PACES,
    TAUGHT_PACES,
    Camera,
    confirmation_outcomes,
    correction_outcomes,
)
from benchmarks.commands.measured_bursts import MeasuredDives, load_dives
from benchmarks.commands.real_runs import hold_lengths, read_scenarios, replay, verdict
from benchmarks.commands.simulated_classifier import Conditions
from benchmarks.commands.simulated_labels import (
    CADDIAN,
    CONFIRM_OFF,
    LabelledDiver,
    Sentence,
    generated_sentences,
    outcomes,
)
from benchmarks.tables import print_table
from dare_ros.caddian.session import SessionSettings

Row = list[object]
RATE = 10  # frames a second, unless a row says otherwise
REPLAY_RATES = (4, 10)
AS_SHIPPED = SessionSettings()
LOOK_ALIKES = Conditions(look_alike=0.1)
UNIFORM = Conditions(misread=0.1)
FLAWED = Conditions(misread=0.03, blank=0.05, unsure=0.3, dropped=0.05, wrong_transitions=0.3)
JITTER = 0.02  # seconds
LOSS = 0.05  # of the frames
COUNTED = ("refused", "wrong", "false stop", "wrong read-back", "lost sign")
REPLAY_RESULTS = ("right", "refused", "slip ignored", "wrong")


@dataclass(frozen=True)
class FaultCase:
    """One row of the table of simulated labels, or one row for each of several frame rates."""

    name: str
    conditions: Conditions
    rates: tuple[int, ...] = (RATE,)
    share: float = 0.25  # of --sentences
    settings: SessionSettings = AS_SHIPPED


def fault_cases(real: Conditions, dives: MeasuredDives) -> list[FaultCase]:
    """List the cases. `real` has the hold lengths of real divers, and no fault."""
    measured = dives.pooled()
    lengths = [len(burst) for burst in (*measured.holds.bursts, *measured.gaps.bursts)]
    return [
        FaultCase("Real holds, measured bursts", replace(real, measured=measured), share=1),
        FaultCase("Real holds, no fault", real),
        FaultCase("Real holds, look-alike bursts of 1 or 2 frames", replace(real, look_alike=0.1)),
        FaultCase(
            "Real holds, look-alike bursts of the measured lengths",
            replace(real, look_alike=0.1, burst_frames=lengths),
        ),
        FaultCase("Taught holds, measured bursts", Conditions(measured=measured)),
        FaultCase("Taught holds, no fault", Conditions(), (5, 10, 30)),
        FaultCase("Look-alike bursts of 1 or 2 frames", LOOK_ALIKES, (5, 10, 30)),
        FaultCase("The same, confirm off", LOOK_ALIKES, settings=CONFIRM_OFF),
        FaultCase(
            "Look-alike bursts of 1 to 4 frames", replace(LOOK_ALIKES, burst_frames=(1, 2, 3, 4))
        ),
        FaultCase("Uniform misreads", UNIFORM),
        FaultCase("A flawed classifier", FLAWED),
        FaultCase("Uneven pace: gaps of 0.1 to 2 s", Conditions(gap=(0.1, 2))),
        FaultCase("2% of signs wholly unseen", Conditions(signs_unseen=0.02)),
        FaultCase("2% of signs wholly misread", Conditions(signs_misread=0.02)),
        FaultCase("The same, confirm off", Conditions(signs_misread=0.02), settings=CONFIRM_OFF),
    ]


def mixed_sentences(caddy: Sequence[Sentence], seed: int) -> Iterator[Sentence]:
    """Yield CADDY's sentences and generated ones by turns, without end."""
    return chain.from_iterable(zip(cycle(caddy), generated_sentences(AS_SHIPPED, seed)))


def _results(found: Counter[str], count: int) -> Row:
    return [count, f"{100 * found['delivered'] / count:.1f}%", *(found[each] for each in COUNTED)]


def fault_rows(case: FaultCase, caddy: Sequence[Sentence], most: int, seed: int) -> Iterator[Row]:
    """Yield the outcomes of one case at each of its rates, with the CPU time of a frame."""
    count = max(round(case.share * most), 1)
    for rate in case.rates:
        sentences, started = islice(mixed_sentences(caddy, seed), count), time.process_time()
        found = outcomes(sentences, case.conditions, rate, case.settings, seed)
        ms = 1e3 * (time.process_time() - started) / found["frames"]
        yield [case.name, rate, *_results(found, count), f"{ms:.3f}"]


def replayed_dive_rows(
    real: Conditions, measured: MeasuredDives, caddy: Sequence[Sentence], most: int, seed: int
) -> Iterator[Row]:
    """Share the sentences evenly among the measured dives. Yield each dive, and then the total."""
    count = -(-most // len(measured.dives))
    sentences, total = mixed_sentences(caddy, seed), Counter[str]()
    for number, dive in enumerate(measured.dives):
        conditions, dive_seed = replace(real, replayed=dive), 100 * seed + number
        found = outcomes(islice(sentences, count), conditions, RATE, AS_SHIPPED, dive_seed)
        total += found
        yield [dive.conditions, *_results(found, count)]
    yield ["All", *_results(total, count * len(measured.dives))]


def confirmation_rows() -> Iterator[Row]:
    """Yield how often a waiting message is sent: by a faulty correction, and by a confirmation."""
    uneven = [Camera(rate, JITTER, loss) for loss in (0, LOSS) for rate in (5, 10)]
    hardest = "Faults that leave no other sign"
    for name, camera, paces, every_fault in (
        ("Every fault of every message", Camera(RATE), [(1.0, 0.3), (0.8, 0.1)], True),
        *((hardest, camera, PACES, False) for camera in (Camera(5), Camera(10), *uneven)),
    ):
        found = correction_outcomes(AS_SHIPPED, CADDIAN, camera, paces, every_fault)
        yield [name, camera, len(paces), found["scenes"], found["confirmed"]]
    for camera in (*map(Camera, (4, 5, 10, 30)), *uneven):
        found = confirmation_outcomes(AS_SHIPPED, CADDIAN, camera)
        name = "A confirmation as taught"
        yield [name, camera, len(TAUGHT_PACES), found["scenes"], found["confirmed"]]


def accident_rows(count: int, seed: int) -> Iterator[Row]:
    """Play about `count` accidents, half of them under look-alike bursts."""
    each = -(-count // (2 * len(SCENES)))
    for scene in SCENES:
        found = accidents(scene, Conditions(), each, seed)
        found += accidents(scene, LOOK_ALIKES, each, seed + 1)
        yield [scene, 2 * each, found["read back"], found["sent"]]


def idle_rows(hours: float, seed: int) -> Iterator[Row]:
    """Yield the commands that noise alone gives, with confirmation off."""
    for name, conditions in (
        ("Bursts, 10%", LOOK_ALIKES),
        ("Every frame a random sign", Conditions(misread=1)),
    ):
        diver = LabelledDiver(conditions, RATE, CONFIRM_OFF, seed)
        diver.rest(3600 * hours)
        yield [name, f"{hours:g}", len(diver.commands)]


def replay_rows(path: Path) -> Iterator[Row]:
    """Yield what becomes of the sentences that CADDY's divers really signed."""
    scenarios = read_scenarios(path)
    for rate in REPLAY_RATES:
        for rests in (True, False):
            counts = Counter(
                verdict(each) for scenario in scenarios for each in replay(scenario, rate, rests)
            )
            for kind in sorted({kind for kind, _ in counts}, reverse=True):
                results = (counts[kind, result] for result in REPLAY_RESULTS)
                yield [kind, rate, "yes" if rests else "no", *results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caddy", type=Path, help="holds sentences.csv and gesture_runs.csv")
    parser.add_argument(
        "--sentences", type=int, default=1000, help="most rows take a quarter of this many"
    )
    parser.add_argument("--idle-hours", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    count, seed, runs = arguments.sentences, arguments.seed, arguments.caddy / "gesture_runs.csv"
    with (arguments.caddy / "sentences.csv").open() as file:
        signed = [row["signed"].split() for row in csv.DictReader(file)]
    real, dives = Conditions(real_holds=hold_lengths(read_scenarios(runs), RATE)), load_dives()

    print_table(
        ["simulated labels", "Hz", "messages", "delivered", *COUNTED, "ms a frame"],
        (row for case in fault_cases(real, dives) for row in fault_rows(case, signed, count, seed)),
    )
    print_table(
        ["replayed dive", "messages", "delivered", *COUNTED],
        replayed_dive_rows(real, dives, signed, count, seed),
    )
    print_table(["a message waits", "camera", "paces", "scenes", "sent"], confirmation_rows())
    print_table(["with confirm on", "scenes", "read back", "sent"], accident_rows(count, seed))
    print_table(["no diver", "hours", "commands"], idle_rows(arguments.idle_hours, seed))
    print_table(["real sequences", "Hz", "rests", *REPLAY_RESULTS], replay_rows(runs))


if __name__ == "__main__":
    main()
