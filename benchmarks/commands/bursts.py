"""Measure how a diver model misreads degraded dives, for the simulated classifier to imitate.

`python -m benchmarks.commands.bursts [--model NAME]` rewrites bursts.json.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, product

import cv2
import numpy as np

from benchmarks.commands.measured_bursts import (
    BURSTS_FILE,
    MeasuredDive,
    MeasuredDives,
    Misread,
    Segment,
)
from benchmarks.commands.simulated_labels import CADDIAN
from benchmarks.tables import print_table
from dare_ros.observer import DiverObserver
from dare_ros.signs.action import Action
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import CLOSING, OPENING, Dive
from dare_ros.training.underwater_augmentation import motion_blur
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame
from onboard_common.progress import track

RATE = 10  # frames a second
SIGNS = 6  # in each dive
DISTANCES = (1.0, 1.5, 2.0)  # metres
WARM_UP = 0.5  # seconds of frames before the first sign, in which the tracker finds the diver
NOISE = 6.0  # grey levels, drawn anew for each picture
SURGE = 2.5  # radians a second at which the strength of a degradation swings
HAZE_COLOUR = np.array([170, 150, 90])  # BGR

# A degradation takes a picture and a strength from 0 to 1, which both views of a pair share.
# These are harsh, because under milder ones the shipped model misreads too few frames to measure.
Degradation = Callable[[Array, float], Array]
DEGRADATIONS: dict[str, Degradation] = {
    "blur of sigma 1.5 to 3.5": lambda view, level: cv2.GaussianBlur(view, (0, 0), 1.5 + 2 * level),
    "a streak of 9 to 25 pixels": lambda view, level: motion_blur(view, 9 + 16 * level, 3 * level),
    "haze of 60 to 80%": lambda view, level: view + (0.6 + 0.2 * level) * (HAZE_COLOUR - view),
    "15 to 35% of the light": lambda view, level: view * (0.15 + 0.2 * level),
}


def read_dive(
    model: Classifier, signs: list[str], number: int, distance: float, degrade: Degradation
) -> Iterator[tuple[str, Action]]:
    """Yield each frame's true label, and what the model made of the degraded stereo pair."""
    dive = Dive(signs, number, distance)
    observer, random = DiverObserver(model), np.random.default_rng(number)
    for index in range(round((OPENING - WARM_UP) * RATE), round((dive.seconds - CLOSING) * RATE)):
        scene = dive.scene_at(index / RATE)
        level = 0.5 + 0.5 * np.sin(index / RATE * SURGE + number)
        views = (degrade(picture, level) for picture in scene.pair(random))
        noisy = (view + random.normal(0, NOISE, view.shape) for view in views)
        left, right = (Frame(view.clip(0, 255).astype(np.uint8)) for view in noisy)
        yield scene.label, observer.observe(left, right, stamp=index * 10**9 // RATE).action


def _misread(action: Action, held: str, neighbours: set[str]) -> Misread | None:
    """Describe what is wrong with a frame, or return None if it is right.

    `held` is the true sign, or NONE in a gap. In a gap the hand is on its way from one sign to the
    next, so the labels of those `neighbours` are right too.
    """
    is_rest = action.label in CADDIAN.no_signs
    if held == NONE and (is_rest or action.label in neighbours):
        return None
    if action.label == held and action.accepted:
        return None
    signs = {k: v for k, v in action.probabilities.items() if k not in CADDIAN.no_signs}
    rest = sum(action.probabilities.values()) - sum(signs.values())
    own = signs.pop(held, 0.0)
    return Misread(
        kind="no sign" if is_rest else "unsure" if action.label == held else "other sign",
        score=round(action.score, 2),
        accepted=action.accepted,
        own=round(own, 2),
        other=round(max(signs.values(), default=0.0), 2),
        rest=round(rest, 2),
    )


def describe_dive(conditions: str, frames: Iterable[tuple[str, Action]]) -> MeasuredDive:
    """Cut the output of `read_dive` into holds and gaps, and keep what was misread in each."""
    runs = [(label, [each for _, each in run]) for label, run in groupby(frames, lambda f: f[0])]
    holds: list[Segment] = []
    gaps: list[Segment] = []
    for index, (label, actions) in enumerate(runs):
        neighbours = {each for each, _ in runs[max(index - 1, 0) : index + 2]}
        segment = tuple(_misread(action, label, neighbours) for action in actions)
        (gaps if label == NONE else holds).append(segment)
    return MeasuredDive(conditions=conditions, holds=holds, gaps=gaps)


def measure(model: Classifier, seed: int) -> MeasuredDives:
    """Run one dive for each distance and degradation. The dives take CADDIAN's signs in turn."""
    dives = []
    order = np.random.default_rng(seed).permutation(CADDIAN.signs).tolist()
    conditions = list(product(DISTANCES, DEGRADATIONS))
    for number, (distance, name) in enumerate(track(conditions, "rendering")):
        signs = [order[(number * SIGNS + index) % len(order)] for index in range(SIGNS)]
        frames = read_dive(model, signs, 1000 * seed + number, distance, DEGRADATIONS[name])
        dives.append(describe_dive(f"{distance:g} m, {name}", frames))
    return MeasuredDives(dives=dives)


def print_summary(measured: MeasuredDives) -> None:
    """Print how many frames were misread, and in bursts of what lengths."""
    pooled = measured.pooled()
    rows = []
    for name, pool in (("Holds", pooled.holds), ("Gaps", pooled.gaps)):
        misreads = [frame for burst in pool.bursts for frame in burst]
        accepted = sum(each.accepted and each.kind == "other sign" for each in misreads)
        lengths = dict(sorted(Counter(map(len, pool.bursts)).items()))
        rows.append([name, pool.frames, len(misreads), accepted, lengths])
    print_table(
        ["in", "frames", "not right", "accepted as another sign", "bursts by length in frames"],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--seed", type=int, default=7)
    arguments = parser.parse_args()
    measured = measure(Classifier(model_folder(arguments.model)), arguments.seed)
    BURSTS_FILE.write_text(measured.model_dump_json() + "\n")
    print_summary(measured)


if __name__ == "__main__":
    main()
