"""`python -m benchmarks.divers.scuba DATA` scores the model `scuba` on whole real pictures."""

import argparse
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2

from benchmarks.tables import print_table
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.signs.tree import NONE, POSES
from dare_ros.training.scuba.divers_hands import TEST_FRAMES, UNSURE, labelled_signs
from onboard_common.images.frames import find_images, read_image

# The classes of HaGRID that are scuba signs.
MATCHING = {
    "ok": "ok",
    "like": "up",
    "dislike": "down",
    "one": "one",
    "peace": "two",
    "three": "three",
    "four": "four",
    "palm": "five",
    "stop": "five",
    "fist": "fist",
}
# These are a sign seen from behind or from the side, or a count with the fingers side by side.
LOOK_ALIKES = ("peace_inverted", "stop_inverted", "two_up", "two_up_inverted", "mute")
OUTCOMES = ("accepted right", "accepted wrong", "refused")
Case = tuple[Path, str]  # a picture and its true label


def outcome_of(model: Classifier, path: Path, truth: str) -> str:
    """Return which of the OUTCOMES the picture has. A body's pose is no sign."""
    action = model.classify(read_image(path), None)
    if not action.accepted or action.label in POSES:
        return "refused"
    return "accepted right" if action.label == truth else "accepted wrong"


def tally(model: Classifier, cases: Iterable[Case]) -> list[int]:
    """Return the number of pictures, and then the count of each of the OUTCOMES."""
    counts = Counter(outcome_of(model, *case) for case in cases)
    return [counts.total(), *(counts[each] for each in OUTCOMES)]


def scubanet_cases(divers: Path) -> list[Case]:
    """Return the SCUBANet frames that did not train, apart from those with an unsure hand."""
    signs = {frame: sign for (frame, _), sign in labelled_signs().items()}
    paths = [*divers.glob(f"train/images/{TEST_FRAMES}"), *divers.glob("val/images/scubanet_*")]
    cases = ((path, signs.get(path.stem, NONE)) for path in sorted(paths))
    return [case for case in cases if case[1] != UNSURE]


def picture_sets(data: Path) -> Iterator[tuple[str, list[Case]]]:
    """Yield each set of labelled pictures with its title."""
    in_air = [(path, path.parent.name) for path in find_images(data / "hands_in_air")]
    yield "In air: signs", [(path, MATCHING[name]) for path, name in in_air if name in MATCHING]
    others = [(path, NONE) for path, name in in_air if name not in MATCHING]
    yield "In air: other gestures", [e for e in others if e[0].parent.name not in LOOK_ALIKES]
    yield "In air: look-alikes", [e for e in others if e[0].parent.name in LOOK_ALIKES]
    lake = [(path, path.parent.name) for path in find_images(data / "divers" / "lake_signs")]
    for title, cases in (("Lake", lake), ("SCUBANet", scubanet_cases(data / "divers"))):
        yield f"{title}: signs", [case for case in cases if case[1] != NONE]
        yield f"{title}: no sign", [case for case in cases if case[1] == NONE]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds divers/ and hands_in_air/")
    parser.add_argument("--model", default="scuba")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    model, rows = Classifier(model_folder(given.model)), []
    for title, cases in picture_sets(given.data):
        began = time.process_time()
        counts = tally(model, cases)
        rows.append([title, *counts, f"{1000 * (time.process_time() - began) / len(cases):.0f}"])
    print_table(["real pictures", "pictures", *OUTCOMES, "ms each"], rows)


if __name__ == "__main__":
    main()
