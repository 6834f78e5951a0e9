"""`python -m benchmarks.divers DATA` prints the manual's tables for a diver model."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks.divers.boxes import box_rows, labelled_pose_rows, pose_rows, validation_sets
from benchmarks.divers.closed_loop import follow
from benchmarks.divers.crossings import crossing_rows
from benchmarks.divers.dives import Splicer, rendered_outcomes
from benchmarks.divers.footage import empty_photo_rows, ghost_rows, range_rows, size_rows
from benchmarks.divers.sample import DIVE_CONDITIONS, read_sample, still_rows
from benchmarks.tables import print_table
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.signs.tree import POSES
from dare_ros.simulation.swim import Swim
from onboard_common.progress import track

PARTS = ("boxes", "footage", "crossings", "stills", "spliced", "rendered", "swims")
OUTCOMES = ("delivered", "refused", "wrong", "false stop")
SWIM_SECONDS = 120


def swim_rows(model: Classifier, count: int, seed: int, mono: bool) -> Iterator[list[object]]:
    """Yield the follower's figures with one diver, and then with a buddy who crosses them."""
    for has_buddy in (False, True):
        seeds = range(seed * 1000 + has_buddy, seed * 1000 + count, 2)
        runs = [
            follow(model, Swim(each, has_buddy), SWIM_SECONDS, mono)
            for each in track(seeds, "swims")
        ]
        total = sum((counts for counts, _ in runs), Counter[str]())
        shares = (f"{total[each] / total['frames']:.1%}" for each in ("in_view", "tracked"))
        nearest = min(metres for _, metres in runs)
        yield [
            1 + has_buddy,
            len(runs),
            *shares,
            total["changes"],
            total["calls"],
            f"{nearest:.2f}",
        ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds divers/, hands_in_air/ and caddy/sample/")
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--spliced", type=int, default=20, help="dives under each condition")
    parser.add_argument("--rendered", type=int, default=42, help="dives; each takes about 15 s")
    parser.add_argument("--swims", type=int, default=20, help="each takes about 2 min")
    parser.add_argument("--crossings", type=int, default=300, help="each takes about 3 s")
    parser.add_argument("--ablate", action="store_true", help="cross with simpler trackers too")
    parser.add_argument("--mono", action="store_true", help="swim with one camera")
    parser.add_argument("--poses", type=Path, help="JSON lines of labelled divers")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    cv2.setNumThreads(1)
    folder, divers = model_folder(given.model), given.data / "divers"
    model, sample = Classifier(folder), read_sample(given.data / "caddy" / "sample")
    if "boxes" in given.only:
        print_table(
            ["real frames", "class", "boxes", "AP", "precision", "recall"],
            box_rows(folder, validation_sets(given.data)),
        )
        print_table(["real val frames", "frames", *POSES, "sign"], pose_rows(model, divers))
    if "footage" in given.only:
        print_table(["pool_sequence", "frames", "with a diver listed"], ghost_rows(model, divers))
        print_table(
            ["photos with no diver", "listing one", "with an id"], empty_photo_rows(model, divers)
        )
        print_table(["real frames", "divers listed", "with a range"], range_rows(model, divers))
        print_table(["diver's size, of 640x360", "divers", "found"], size_rows(model, divers))
    if "crossings" in given.only:
        seeds = range(first := 2000 + 1000 * given.seed, first + given.crossings)
        header = ["rig", "tracker", "an id passed", "identity switches", "IDF1"]
        print_table(header, crossing_rows(model, seeds, given.ablate))
    if given.poses:
        rows = labelled_pose_rows(model, given.data, given.poses)
        print_table(["real divers", "divers", "found", *POSES], rows)
    if "stills" in given.only:
        print_table(
            ["real sample", "pairs", "right", "accepted", "of which wrong"],
            still_rows(model, sample),
        )
    dives = {}
    if "spliced" in given.only:
        splicer = Splicer(folder, sample)
        for name, change in DIVE_CONDITIONS.items():
            dives[f"Spliced: {name.lower()}"] = splicer.outcomes(change, given.spliced, given.seed)
    if "rendered" in given.only:
        dives["Rendered"] = rendered_outcomes(model, given.rendered, given.seed)
    if dives:
        rows = ([name, *(found[each] for each in OUTCOMES)] for name, found in dives.items())
        print_table(["dives", *OUTCOMES], rows)
    if "swims" in given.only:
        header = ["divers", "swims", "in view", "tracked", "changes of diver", "calls", "nearest m"]
        print_table(header, swim_rows(model, given.swims, given.seed, given.mono))


if __name__ == "__main__":
    main()
