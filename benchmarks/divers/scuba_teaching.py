"""`python -m benchmarks.divers.scuba_teaching DATA` scores signs taught to `scuba` on whole photos.

HaGRID's classes here have ten photos each, all of different people. Each fold teaches five classes
on eight photos of each, with `dare train --from scuba`, and reads the other two.
"""

import argparse
import resource
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.divers.scuba import MATCHING, OUTCOMES, tally
from benchmarks.divers.teaching import teach
from benchmarks.tables import print_table
from dare_ros.signs.tree import NONE
from onboard_common.images.frames import find_images

SIGNS = ("call", "rock", "three2", "two_up", "mute")
FOLDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds hands_in_air/")
    parser.add_argument("--model", default="scuba")
    parser.add_argument("--signs", nargs="+", default=SIGNS)
    given = parser.parse_args()
    photos = {each.name: find_images(each) for each in given.data.glob("hands_in_air/*/")}
    labels = {name: name if name in given.signs else MATCHING.get(name, NONE) for name in photos}
    groups = {
        "The new signs": given.signs,
        "The signs of `scuba`": [name for name in MATCHING if name not in given.signs],
        "Other gestures": [name for name in photos if labels[name] == NONE],
    }
    totals = np.zeros((len(groups), 1 + len(OUTCOMES)), int)
    for fold in range(FOLDS):
        held = {name: paths[fold::FOLDS] for name, paths in photos.items()}
        with tempfile.TemporaryDirectory() as scratch:
            for sign in given.signs:
                (own := Path(scratch, "photos", sign)).mkdir(parents=True)
                for path in set(photos[sign]) - set(held[sign]):
                    shutil.copy(path, own)
            model, _ = teach([Path(scratch, "photos")], given.model, Path(scratch, "model"))
            for row, names in enumerate(groups.values()):
                totals[row] += tally(
                    model, [(e, labels[name]) for name in names for e in held[name]]
                )
    rows = ([title, *counts] for title, counts in zip(groups, totals.tolist(), strict=True))
    print_table(["other people's photos", "photos", *OUTCOMES], rows)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"teaching took {(used.ru_utime + used.ru_stime) / FOLDS:.0f} s of CPU time")


if __name__ == "__main__":
    main()
