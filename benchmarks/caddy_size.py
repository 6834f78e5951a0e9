"""Make a stand-in for the CADDY release at the paper's size, to measure memory and time on.

Its 29,000 pairs are links to a few pictures, so any accuracy on it means nothing.
"""

import argparse
import csv
import os
import shutil
from itertools import cycle
from pathlib import Path

from dare_ros.caddian.language import load_language
from dare_ros.signs.tree import POSES
from onboard_common.images.frames import find_images

GESTURE_PAIRS, NULL_PAIRS, POSE_PAIRS = 9239, 7190, 12708
SCENARIOS, RUN, COPIES = 8, 10, 10
COLUMNS = ("index", "scenario", "stereo left", "stereo right", "label name", "synthetic")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of 640x480 JPEG files")
    parser.add_argument("output", type=Path, help="a new folder, which gets release/ and poses/")
    arguments = parser.parse_args()
    release, originals = arguments.output / "release", arguments.output / "originals"
    originals.mkdir(parents=True)
    sources = cycle(
        [
            shutil.copyfile(path, originals / f"{index}.jpg")
            for index, path in enumerate(find_images(arguments.pictures))
        ]
    )

    def link_pair(stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        for side in ("left", "right"):
            os.link(next(sources), f"{stem}_{side}.jpg")

    for index in range(POSE_PAIRS):
        link_pair(
            arguments.output
            / "poses"
            / POSES[index * len(POSES) // POSE_PAIRS]
            / f"pose_{index:05d}"
        )
    release.mkdir()
    for kind, count, labels in (
        ("positives", GESTURE_PAIRS, sorted(load_language().signs)),
        ("negatives", NULL_PAIRS, ["true_neg"]),
    ):
        with (release / f"CADDY_gestures_all_true_{kind}_release_v2.csv").open(
            "w", newline=""
        ) as file:
            table = csv.writer(file)
            table.writerow(COLUMNS)
            for index in range(count):
                scenario = f"scenario-{index * SCENARIOS // count}"
                stem = f"{scenario}/true_{kind}/raw/{scenario}_{index:05d}"
                link_pair(release / stem)
                for copy in range(COPIES):
                    name = f"/{stem}_distorted" if copy else f"/{stem}"
                    label = labels[index // RUN % len(labels)]
                    table.writerow(
                        [
                            COPIES * index + copy,
                            scenario,
                            f"{name}_left.jpg",
                            f"{name}_right.jpg",
                            label,
                            int(copy > 0),
                        ]
                    )


if __name__ == "__main__":
    main()
