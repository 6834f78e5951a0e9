"""Measure a diver model's CPU time for a real stereo pair, with tracking and ranges."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import cv2

from benchmarks.divers.sample import read_sample
from benchmarks.tables import print_table
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from onboard_common.bags.writer import make_camera_info
from onboard_common.geometry.camera import Camera
from onboard_common.images.frames import Frame

# The sample has no calibration. These values are plausible, so that ranges are computed.
FOCAL_LENGTH = 700.0  # pixels
BASELINE = 0.2  # metres
PERIOD = 10**8  # nanoseconds between two pairs


def median_ms(model: str, pairs: Sequence[tuple[Frame, Frame]]) -> float:
    """Play the pairs in order, and return the median CPU time of one, in milliseconds."""
    observer = DiverObserver(Classifier(model_folder(model)))
    left_camera, right_camera = (
        Camera.rectified(make_camera_info(*pairs[0][0].size, FOCAL_LENGTH, baseline, 0))
        for baseline in (0, BASELINE)
    )
    seconds = []
    for index, (left, right) in enumerate(pairs):
        started = time.process_time()
        observer.observe(left, right, (left_camera, right_camera), index * PERIOD)
        seconds.append(time.process_time() - started)
    for problem in observer.problems:
        print(f"warning: {problem}")
    return 1e3 * median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds caddy/sample/")
    parser.add_argument("--model", nargs="+", default=["default", "fast"])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    sample = read_sample(arguments.data / "caddy" / "sample")
    pairs = [(Frame(left), Frame(right)) for _, (left, right) in sample]
    rows = ([model, f"{median_ms(model, pairs):.0f}"] for model in arguments.model)
    print_table(["model", "median CPU ms"], rows)


if __name__ == "__main__":
    main()
