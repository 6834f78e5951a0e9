"""Measure the size of a long dive's review page, and the memory that making it takes.

No network runs. A scripted diver signs without a break, and spoils half of the messages. Each sign
has one rendered picture, which is shown with its true boxes.
"""

import argparse
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from dare_ros.caddian.language import load_language
from dare_ros.caddian.session import SessionSettings
from dare_ros.cli.dive_outputs import DiveOutputs
from dare_ros.dive_log import DiveLog
from dare_ros.divers.findings import Diver, Position
from dare_ros.observer import DiverObservation
from dare_ros.signs.action import Action, Guess, Hand
from dare_ros.signs.crops import union
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import OPENING, Dive
from onboard_common.arrays import Box
from onboard_common.cli.run import Run
from onboard_common.images.frames import Frame
from onboard_common.sources import Shot

RATE = 10  # frames a second
SECONDS_PER_TRACK = 420  # after which the diver gets a new id
MINUTES_PER_LINE = 10  # between two printed measurements
# `.` is a second of rest, `-` a second of lost frames, and `?` marks a sign that is not accepted.
SENTENCES = (
    "start_comm up two num_delimiter end_comm . start_comm end_comm",
    "start_comm photo start_comm boat end_comm . start_comm end_comm",
    "start_comm carry end_comm . start_comm end_comm",
    "start_comm here end_comm",
    "start_comm down boat end_comm",
    "start_comm up four one num_delimiter end_comm",
    "start_comm backwards three? num_delimiter end_comm",
    "start_comm mosaic two - num_delimiter end_comm",
)


@cache
def _render(label: str) -> tuple[Frame, Box, Hand | None]:
    """Return a picture of a diver who shows `label`, the diver's box, and the signing hand."""
    scene = Dive(["up" if label == NONE else label]).scene_at(OPENING + (label != NONE))
    hand = Hand(union(scene.boxes(scene.held_up)), None) if scene.held_up else None
    body = np.clip(union(scene.boxes(scene.divers[0].parts)), 0, (640, 480) * 2)
    return Frame(scene.photograph(np.random.default_rng(0))), union(body[None]), hand


def _script(random: np.random.Generator) -> Iterator[tuple[str, float] | None]:
    """Yield each frame's label and score without end, or None for a frame that is lost."""
    while True:
        yield from [(NONE, 0.99)] * 6 * RATE
        for word in random.choice(SENTENCES).split():
            label, score = word.strip("?.") or NONE, 0.55 if "?" in word else 0.95
            for _ in range(RATE):
                yield None if word == "-" else (label, score + random.uniform(-0.04, 0.04))
            yield from [(NONE, 0.99)] * (RATE // 2)


def _observation(label: str, score: float, diver_id: int) -> DiverObservation:
    """Return what the observer would report if it read `label` with that score."""
    _, body, hand = _render(label)
    guess = Guess(label, score, label != NONE and score > 0.8)
    diver = Diver(body, 0.9, position=Position(range=1.6), track_id=diver_id)
    return DiverObservation(
        Action(*guess, hand, {}, diver_id, {diver_id: guess}), Position(), [diver]
    )


def _peak_mb() -> int:
    """Return the most memory that this process has held since the last call."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    return int(kilobytes) // 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_report", description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--results", type=Path, help="also write a bag of results")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for label in {word.strip("?.-") or NONE for word in " ".join(SENTENCES).split()}:
        _render(label)
    _peak_mb()  # forget the peak of the rendering
    print(f"with the pictures rendered: {_peak_mb()} MB")
    frames = islice(_script(np.random.default_rng(0)), arguments.minutes * 60 * RATE)
    with Run(Path("scripted dive"), "pairs", RATE, None, arguments.results, arguments.page) as run:
        dive = DiveOutputs(run, DiveLog(SessionSettings(), load_language()))
        for index, reading in enumerate(frames, 1):
            if reading:
                stamp = index * 10**9 // RATE
                shot = Shot("", _render(reading[0])[0], stamp, elapsed=index / RATE)
                diver_id = 1 + index // (SECONDS_PER_TRACK * RATE)
                if seen := run.observe(shot, _observation, *reading, diver_id):
                    dive.add((shot, None), seen)
            if index % (MINUTES_PER_LINE * 60 * RATE) == 0:
                print(f"after {index // (60 * RATE)} minutes: {_peak_mb()} MB at the peak")
        dive.finish()
    print(f"a page of {arguments.page.stat().st_size / 1e6:.1f} MB, {_peak_mb()} MB at the peak")


if __name__ == "__main__":
    main()
