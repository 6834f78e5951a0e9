"""`python -m benchmarks.divers.teaching DATA` scores new signs taught by `dare train --from`."""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.divers.sample import read_sample
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import HOLD, MOVE, OPENING, REST, Dive
from dare_ros.simulation.gloves import OTHER_GLOVES
from dare_ros.simulation.signs import FORMS
from onboard_common.images.frames import Frame, find_images, read_image
from onboard_common.tables import markdown_table

NEW_FORMS = {
    "horns": replace(FORMS["two"], fingers="|oo|", spread=(4, 10)),
    "shaka": replace(FORMS["two"], fingers="ooo|", thumbs=("out",), spread=(10, 20)),
    "ok": replace(FORMS["three"], fingers=">|||", thumbs=("over",), spread=(8, 16)),
    "corner": replace(FORMS["one"], thumbs=("out",)),
}
TEACHERS = 3  # rendered divers who teach the signs
REPETITIONS = 10  # of each sign by each teacher
OTHER_DIVERS = 250  # rendered divers on whom the result is tested
PICTURES_A_CLASS = 20  # real pictures that teach each digit
RATE = 2  # frames a second
PERIOD = 2 * MOVE + HOLD + REST  # seconds from one sign to the next
Case = tuple[str, Frame, Frame | None]


def _dive(signs: list[str], seed: int) -> Dive:
    with patch.dict(FORMS, NEW_FORMS):
        return Dive(signs, seed, 1.1 + seed % 5 / 5, gloves=OTHER_GLOVES[seed % 2])


def write_lessons(folder: Path) -> list[str | Path]:
    """Write bags and intervals of divers in plain gloves. Return the arguments of `dare train`."""
    arguments: list[str | Path] = []
    for seed in range(TEACHERS):
        bag, table, signs = (
            folder / f"{seed}.mcap",
            folder / f"{seed}.csv",
            [*NEW_FORMS] * REPETITIONS,
        )
        arguments += [bag, "--intervals", table]
        starts = OPENING + MOVE + PERIOD * np.arange(len(signs))
        rows = (f"{at:.2f},{at + HOLD:.2f},{sign}" for at, sign in zip(starts, signs, strict=True))
        table.write_text("\n".join(["start,end,label", f"0,{OPENING},{NONE}", *rows]))
        _dive(signs, seed).write(bag, RATE)
    return arguments


def other_divers() -> Iterator[Case]:
    """Yield labelled pairs of new divers, each of whom rests and shows every new sign once."""
    for seed in range(100, 100 + OTHER_DIVERS):
        dive, random = _dive([*NEW_FORMS], seed), np.random.default_rng(seed)
        for index, label in enumerate([NONE, *NEW_FORMS], -1):
            left, right = dive.scene_at(OPENING + 1 + PERIOD * index).pair(random)
            yield label, Frame(left), Frame(right)


def teach(data: Sequence[str | Path], start: str, output: Path) -> tuple[Classifier, float]:
    """Run `dare train`, and return the model and the seconds that the command took."""
    began = time.monotonic()
    subprocess.run(["dare", "train", *data, "--from", start, "--output", output], check=True)
    return Classifier(output), time.monotonic() - began


def score(model: Classifier, cases: Iterable[Case]) -> list[int]:
    """Count the signs, those read right, the accepted answers, and the wrong ones among those."""
    counts = Counter[str]()
    for label, left, right in cases:
        action, is_sign = model.classify(left, right), label != NONE
        is_right = action.label == label
        counts.update(signs=is_sign, right=is_sign and is_right, accepted=action.accepted)
        counts.update(wrong=action.accepted and not is_right)
    return [int(count) for count in counts.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds hand_digits/ and caddy/sample/")
    parser.add_argument("--model", default="default")
    given = parser.parse_args()
    digits, pairs = given.data / "hand_digits", read_sample(given.data / "caddy" / "sample")
    sample: list[Case] = [(label, Frame(left), Frame(right)) for label, (left, right) in pairs]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in sorted((digits / "train").iterdir()):
            pictures, own = find_images(folder), scratch / "digits" / folder.name
            own.mkdir(parents=True)
            for path in pictures[:: len(pictures) // PICTURES_A_CLASS][:PICTURES_A_CLASS]:
                shutil.copy(path, own)
        tests = (
            (path.parent.name, read_image(path), None) for path in find_images(digits / "test")
        )
        rows = []
        for title, data, cases in (
            ("Four rendered signs", write_lessons(scratch), other_divers()),
            ("Ten real digits", [scratch / "digits"], tests),
        ):
            model, seconds = teach(data, given.model, scratch / title)
            rows.append([title, f"{seconds:.0f}", *score(model, cases), score(model, sample)[1]])
    header = ["Taught", "Seconds", "Signs", "Right", "Accepted", "Of which wrong", "CADDY, of 80"]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
