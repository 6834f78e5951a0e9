"""`python -m benchmarks.commands.scuba GESTURES` prints the command figures of the language scuba.

GESTURES is the folder `gestures` of SCUBANetV2 (York University). Each of its JSON files labels
every frame of a clip in which a diver repeats one sign. Only the lengths of the runs are used.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, groupby, islice
from pathlib import Path

import numpy as np

from benchmarks.commands.corrections import (
    PACES,
    Camera,
    beginnings,
    confirmation_outcomes,
    correction_outcomes,
)
from benchmarks.commands.simulated_classifier import Conditions
from benchmarks.commands.simulated_labels import LEAD_IN, LabelledDiver, outcome, outcomes
from benchmarks.tables import print_table
from dare_ros.caddian.language import STOP, load_language
from dare_ros.caddian.reports import State
from dare_ros.caddian.session import SessionSettings

Row = list[object]
SCUBA = load_language("scuba")
MESSAGES = beginnings(SCUBA)  # each message has three signs, so these are all of them
AS_SHIPPED = SessionSettings()
RATE = 10  # frames a second, unless a row says otherwise
CLIP_RATE = 30  # frames a second; the labels state none, and this is their cameras' usual rate
WAIT = (4.0, 5.0)  # seconds of rest after a message and after its confirmation
NO_SIGN = (None, "Idle")
COUNTED = ("refused", "wrong", "false stop", "wrong read-back")


@dataclass(frozen=True)
class RealLengths:
    """The seconds of real signs, and of the gaps between them."""

    holds: dict[str, list[float]]  # by the sign's name in lower case
    gaps: list[float]

    @property
    def all_holds(self) -> list[float]:
        return [seconds for each in self.holds.values() for seconds in each]


def read_lengths(folder: Path) -> RealLengths:
    """Measure every run of frames with one label. A clip's first and last rest is no gap."""
    holds, gaps = defaultdict(list), []
    for path in sorted(folder.glob("*.json")):
        labels = (each["label"] for each in json.loads(path.read_bytes())["labels"])
        named = (None if label in NO_SIGN else label.lower() for label in labels)
        runs = [(sign, len(list(run)) / CLIP_RATE) for sign, run in groupby(named)]
        gaps += [seconds for sign, seconds in runs[1:-1] if not sign]
        for sign, seconds in runs:
            if sign:
                holds[sign].append(seconds)
    if not gaps:
        raise SystemExit(f"{folder}: no labels of SCUBANetV2")
    return RealLengths(dict(holds), gaps)


def length_rows(real: RealLengths) -> Iterator[Row]:
    """Yield the spread of the real lengths, and how many reach the hold of a confirmation."""
    own = [seconds for sign in SCUBA.signs for seconds in real.holds[sign]]
    for name, lengths in (
        ("Every sign", real.all_holds),
        ("The language's signs", own),
        ("ok", real.holds["ok"]),
        ("Gaps", real.gaps),
    ):
        spread = (f"{each:.2f}" for each in np.percentile(lengths, (5, 50, 95)))
        yield [name, len(lengths), *spread, sum(each >= SCUBA.confirm_hold for each in lengths)]


def delivery_rows(real: RealLengths, count: int, seed: int) -> Iterator[Row]:
    """Yield what becomes of `count` messages under each set of conditions."""
    taught = Conditions(gap=(0.2, 1.0), rest=WAIT)
    lengths = replace(taught, sign_lengths=real.holds, gap_lengths=real.gaps)
    flawed = replace(lengths, misread=0.03, blank=0.05, unsure=0.3, dropped=0.05)
    for name, conditions, rate in (
        ("Taught pace, no fault", taught, RATE),
        ("Real lengths, no fault", lengths, RATE),
        ("Real lengths, no fault", lengths, 5),
        ("Real lengths, look-alike bursts", replace(lengths, look_alike=0.1), RATE),
        ("Real lengths, a flawed classifier", replace(flawed, wrong_transitions=0.3), RATE),
        ("Real lengths, 2% of signs wholly misread", replace(lengths, signs_misread=0.02), RATE),
    ):
        messages = islice(cycle(MESSAGES), count)
        found = outcomes(messages, conditions, rate, AS_SHIPPED, seed, SCUBA)
        delivered = f"{100 * found['delivered'] / count:.1f}%"
        yield [name, rate, count, delivered, *(found[each] for each in COUNTED)]


def confirmation_rows() -> Iterator[Row]:
    """Yield how often a waiting message is sent: by a faulty correction, and by a confirmation."""
    uneven = Camera(5, jitter=0.02, loss=0.05)
    for camera, paces in ((Camera(RATE), PACES), (uneven, PACES[::4])):
        found = correction_outcomes(AS_SHIPPED, SCUBA, camera, paces, every_fault=True)
        yield ["Every fault of every message", camera, found["scenes"], found["confirmed"]]
    for camera in (Camera(4), Camera(RATE), Camera(30), uneven):
        found = confirmation_outcomes(AS_SHIPPED, SCUBA, camera)
        yield ["A confirmation as taught", camera, found["scenes"], found["confirmed"]]


def everyday_oks(real: RealLengths) -> Row:
    """Show each real `ok` while a message waits, and count those that send it."""
    sent = 0
    for seed, seconds in enumerate(real.holds["ok"]):
        diver = LabelledDiver(Conditions(), RATE, AS_SHIPPED, seed, SCUBA)
        diver.rest(LEAD_IN)
        diver.sign(MESSAGES[0])
        assert diver.session.status.state == State.CONFIRMING
        diver.show("ok", seconds)
        diver.rest(LEAD_IN)
        sent += len(diver.commands)
    return ["A real everyday ok", Camera(RATE), len(real.holds["ok"]), sent]


def chatter_row(real: RealLengths, hours: float, seed: int) -> Row:
    """Let a diver show the model's signs at random, at the real lengths, and count the commands."""
    draw, counts = random.Random(seed), Counter[str]()
    diver = LabelledDiver(Conditions(), RATE, AS_SHIPPED, seed, SCUBA)
    signs = [*SCUBA.signs, "ok", "ok", "fist"]
    while diver.frames < hours * 3600 * RATE:
        sign = draw.choice(signs)
        diver.show(sign, draw.choice(real.holds.get(sign) or real.all_holds))
        diver.rest(draw.choice(real.gaps))
        counts["signs"] += 1
    stops = sum(outcome([orders], ()) == f"false {STOP}" for orders in diver.commands)
    return [f"{hours:g}", counts["signs"], len(diver.commands) - stops, stops]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gestures", type=Path, help="SCUBANetV2's folder of JSON labels")
    parser.add_argument("--messages", type=int, default=440)
    parser.add_argument("--chatter-hours", type=float, default=5)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    real, seed = read_lengths(arguments.gestures), arguments.seed
    print_table(["real lengths", "runs", "5%", "median", "95%", "long"], length_rows(real))
    print_table(
        ["simulated labels", "Hz", "messages", "delivered", *COUNTED],
        delivery_rows(real, arguments.messages, seed),
    )
    print_table(
        ["a message waits", "camera", "scenes", "sent"], [*confirmation_rows(), everyday_oks(real)]
    )
    print_table(
        ["hours of random signs", "signs", "orders sent", "stops"],
        [chatter_row(real, arguments.chatter_hours, seed)],
    )


if __name__ == "__main__":
    main()
