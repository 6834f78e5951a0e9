"""`python -m benchmarks.commands.scuba_dives` scores the model and language scuba from pixels.

It renders dives in bare hands and plain gloves, and divers whose hands are idle. Every setting is
the default, so confirmation is on. The simulated diver confirms without reading the read-back.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import count

import numpy as np

from benchmarks.commands.scuba import AS_SHIPPED, MESSAGES, SCUBA
from benchmarks.commands.simulated_labels import outcome
from benchmarks.tables import print_table
from dare_ros.caddian.grammar import Grammar, Order
from dare_ros.caddian.reports import Cause, Command, Report, Status
from dare_ros.caddian.session import Session
from dare_ros.dive_log import as_published
from dare_ros.observer import DiverObserver
from dare_ros.signs.action import Action
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import NEATNESS, OPENING, Dive
from dare_ros.simulation.gloves import OTHER_GLOVES, GloveKind
from dare_ros.simulation.idle_arms import resting_arm
from dare_ros.simulation.scenes import UnderwaterScene
from dare_ros.simulation.signs import Arm, Random, interpolate_arms, signing_arms
from onboard_common.images.frames import Frame
from onboard_common.progress import note, track

GLOVES: tuple[GloveKind, ...] = ("bare", "dark", "bare", "coloured")  # in turn
DISTANCES = (1.0, 1.5, 2.0)  # metres to the hands, in turn
OUTCOMES = ("delivered", "refused", "wrong", "false stop")
OPENING_SEEN = 0.6  # seconds; the opening's earlier frames repeat the first one's answer
# An idle diver. Times are seconds.
IDLE_DIVE = 120.0
IDLE_POSE = (1.0, 6.0)  # for which the hands stay as they are
IDLE_MOVE = 0.4  # from one pose to the next
FIST_SHARE = 0.2  # of the poses, in which one hand is a raised fist


class _Vehicle:
    """One camera, the model and a session."""

    def __init__(self, model: Classifier, rate: float, seed: int) -> None:
        self._observer, self._session = DiverObserver(model), Session(AS_SHIPPED, SCUBA)
        self._rate, self._random = rate, np.random.default_rng(seed)
        self._rendered, self._frames = count(1), count(1)
        self.reports: list[Report] = []

    def watch(self, scene: UnderwaterScene, frames: int = 1) -> Action:
        """Read one picture of the scene, and give the session its answer for that many frames."""
        picture = Frame(scene.photograph(self._random))
        action = self._observer.observe(picture, None, stamp=self._stamp(self._rendered)).action
        for _ in range(frames):
            self._session.update(self._stamp(self._frames), *as_published(action))
        self.reports += self._session.take_reports()
        return action

    def _stamp(self, counter: Iterator[int]) -> int:
        return round(next(counter) / self._rate * 1e9)

    @property
    def commands(self) -> list[tuple[Order, ...]]:
        return [each.orders for each in self.reports if isinstance(each, Command)]

    @property
    def statuses(self) -> list[Status]:
        return [each for each in self.reports if isinstance(each, Status)]


def _conditions(number: int) -> tuple[GloveKind, float]:
    """Return the gloves and the distance of a dive."""
    return GLOVES[number % len(GLOVES)], DISTANCES[number % len(DISTANCES)]


def dive_outcome(model: Classifier, number: int, seed: int, rate: float) -> str:
    """Render one message and its confirmation, and return what became of it."""
    (gloves, distance), signs = _conditions(number), MESSAGES[number % len(MESSAGES)]
    lowers_hand = number % 5 < 3
    dive = Dive([*signs, *SCUBA.confirmation], seed, distance, lowers_hand, gloves, SCUBA)
    vehicle, first = _Vehicle(model, rate, seed), round((OPENING - OPENING_SEEN) * rate)
    actions = [
        vehicle.watch(dive.scene_at(index / rate), first + 1 if index == first else 1)
        for index in range(first, int(dive.seconds * rate))
    ]
    result = outcome(vehicle.commands, Grammar(SCUBA, AS_SHIPPED).parse(signs))
    if result != "delivered":
        read = " ".join(_in_brief(action) for action in actions)
        said = f"{' '.join(signs)}, {gloves}, {distance} m, seed {seed}"
        note(f"{result}: {said}: {vehicle.statuses[-1].text}\n    {read}")
    return result


def _in_brief(action: Action) -> str:
    """Write a rest as a dot, an unaccepted sign with `?`, and a frame without a diver with `!`."""
    label = "." if action.label == NONE else action.label + "?" * (not action.accepted)
    return label if action.diver_id else f"{label}!"


def _idle_pose(random: Random) -> tuple[Arm, Arm]:
    is_fist = random.random() < FIST_SHARE
    right = signing_arms("fist", random, NEATNESS)[0] if is_fist else resting_arm(random)
    return right, resting_arm(random)


def idle_counts(model: Classifier, number: int, seed: int, rate: float) -> Counter[str]:
    """Watch a diver whose hands go from one idle pose to the next, and count what comes of it.

    Each pose is rendered once, and so is the middle of each move. Its answer is repeated for its
    whole length, so a misread pose counts as a sign that was held.
    """
    gloves, distance = _conditions(number)
    dive, vehicle = Dive(["fist"], seed, distance, gloves=gloves), _Vehicle(model, rate, seed)
    random, counts = np.random.default_rng(seed), Counter[str]()
    pose = _idle_pose(random)
    while counts["frames"] < IDLE_DIVE * rate:
        earlier, pose = pose, _idle_pose(random)
        right, left = (interpolate_arms(*arm, 0.5) for arm in zip(earlier, pose, strict=True))
        for arms, seconds in (((right, left), IDLE_MOVE), (pose, random.uniform(*IDLE_POSE))):
            scene = dive.scene_with(NONE, *arms, time=counts["pictures"] / rate)
            action = vehicle.watch(scene, frames := round(seconds * rate))
            is_sign = action.accepted and action.label in SCUBA.signs
            counts.update({"frames": frames, "pictures": 1, "accepted signs": is_sign})
    counts["read-backs"] = sum(each.cause == Cause.MESSAGE for each in vehicle.statuses)
    counts["stops"] = sum(each.cause == Cause.STOP for each in vehicle.statuses)
    counts["orders"] = len(vehicle.commands) - counts["stops"]
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="scuba")
    parser.add_argument("--dives", type=int, default=60)
    parser.add_argument("--idle-minutes", type=float, default=60)
    parser.add_argument("--rate", type=float, default=5, help="frames a second")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    model, rate, first = (
        Classifier(model_folder(arguments.model)),
        arguments.rate,
        1000 * arguments.seed,
    )

    results = Counter(
        (_conditions(number)[0], dive_outcome(model, number, first + number, rate))
        for number in track(range(arguments.dives), "dives")
    )
    rows = [[kind, *(results[kind, each] for each in OUTCOMES)] for kind in OTHER_GLOVES]
    print_table(["hands", *OUTCOMES], rows)

    idle = Counter[str]()
    for number in track(range(round(60 * arguments.idle_minutes / IDLE_DIVE)), "idle hands"):
        idle.update(idle_counts(model, number, first + arguments.dives + number, rate))
    columns = ("pictures", "accepted signs", "read-backs", "orders", "stops")
    minutes = f"{idle['frames'] / rate / 60:.0f}"
    print_table(["idle minutes", *columns], [[minutes, *(idle[each] for each in columns)]])


if __name__ == "__main__":
    main()
