"""Make a stand-in for the CADDY release, as large as the DARE paper's data.

Training on it shows the memory and time that the real release would take. Its 29,137 pairs are
links to a few pictures, so any accuracy on it means nothing.
"""

import argparse
import csv
import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

from dare_ros.caddian.language import load_language
from dare_ros.signs.tree import POSES
from onboard_common.images.frames import find_images

GESTURE_PAIRS = 9239
NULL_PAIRS = 7190  # pairs that show no sign
POSE_PAIRS = 12708
SCENARIOS = 8
PAIRS_PER_SIGN = 10  # consecutive pairs that have the same label
ROWS_PER_PAIR = 10  # the release lists each real pair, and nine distorted copies that it omits
COLUMNS = ("index", "scenario", "stereo left", "stereo right", "label name", "synthetic")


def link_pair(stem: Path, pictures: Iterator[Path]) -> None:
    """Make STEM_left.jpg and STEM_right.jpg as hard links to the next two pictures."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for side in ("left", "right"):
        os.link(next(pictures), f"{stem}_{side}.jpg")


def write_poses(folder: Path, pictures: Iterator[Path]) -> None:
    """Write the pose pairs, in equal shares, as class folders."""
    for index in range(POSE_PAIRS):
        pose = POSES[index * len(POSES) // POSE_PAIRS]
        link_pair(folder / pose / f"pose_{index:05d}", pictures)


def write_subset(
    release: Path, kind: str, count: int, labels: Sequence[str], pictures: Iterator[Path]
) -> None:
    """Write `count` pairs and their CSV file. `kind` is "positives" or "negatives"."""
    path = release / f"CADDY_gestures_all_true_{kind}_release_v2.csv"
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for index in range(count):
            scenario = f"scenario-{index * SCENARIOS // count}"
            label = labels[index // PAIRS_PER_SIGN % len(labels)]
            stem = f"{scenario}/true_{kind}/raw/{scenario}_{index:05d}"
            link_pair(release / stem, pictures)
            for copy in range(ROWS_PER_PAIR):
                name = f"/{stem}_distorted" if copy else f"/{stem}"
                files = (f"{name}_left.jpg", f"{name}_right.jpg")
                row_number = ROWS_PER_PAIR * index + copy
                table.writerow([row_number, scenario, *files, label, int(copy > 0)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of 640x480 JPEG files")
    parser.add_argument("output", type=Path, help="a new folder, which gets release/ and poses/")
    arguments = parser.parse_args()
    release, originals = arguments.output / "release", arguments.output / "originals"
    originals.mkdir(parents=True)
    release.mkdir()
    # Hard links need their targets on the same file system, so the pictures are copied first.
    pictures = cycle(
        [
            shutil.copyfile(path, originals / f"{index}.jpg")
            for index, path in enumerate(find_images(arguments.pictures))
        ]
    )
    write_poses(arguments.output / "poses", pictures)
    write_subset(release, "positives", GESTURE_PAIRS, sorted(load_language().signs), pictures)
    write_subset(release, "negatives", NULL_PAIRS, ["true_neg"], pictures)


if __name__ == "__main__":
    main()
