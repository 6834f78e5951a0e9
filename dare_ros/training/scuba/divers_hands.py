"""The hands of real divers, from SCUBANet, with the signs that `scubanet_signs.csv` gives them.

That table is model-labelled from crops. It lists the hands that show a sign or may show one, each
by its frame and its number among that frame's hand boxes. Every other hand shows no sign.
"""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.divers.detector import HAND, HEAD
from dare_ros.signs.crops import crop_window
from dare_ros.signs.tree import NONE
from dare_ros.simulation.signs import Random
from dare_ros.training.scuba.examples import WideCrop, wide_window
from dare_ros.training.scuba.rendered_hands import offset_beside
from onboard_common.arrays import Array
from onboard_common.images.frames import read_image
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame, true_boxes

SIDE = 144  # pixels of each wide crop
UNSURE = "unsure"
TEST_FRAMES = "scubanet_signs_*"  # the recordings with most of the signs, which never train


def labelled_signs() -> dict[tuple[str, int], str]:
    """Return each listed hand's sign or UNSURE, by its frame's stem and its number."""
    with Path(__file__).with_name("scubanet_signs.csv").open(encoding="utf-8") as file:
        return {(row["frame"], int(row["hand"])): row["sign"] for row in csv.DictReader(file)}


@dataclass(frozen=True)
class DiversHands:
    """Wide crops from the frames of real divers."""

    hands: list[WideCrop]
    backgrounds: list[Array]  # heads and gear, at the scale of a hand's crop

    @classmethod
    def read(cls, frames: Sequence[LabelledFrame], random: Random) -> "DiversHands":
        """Cut out every boxed hand, and some places around each head."""
        signs, found = labelled_signs(), cls([], [])
        for frame in track(frames, "reading divers"):
            hands, heads = (true_boxes(frame.objects, each) for each in (HAND, HEAD))
            if not len(hands) + len(heads):
                continue
            picture = read_image(frame.path).bgr()
            hands, heads = (boxes * np.tile(picture.shape[1::-1], 2) for boxes in (hands, heads))
            labels = [signs.get((frame.path.stem, row), NONE) for row in range(len(hands))]
            for box, label in zip(hands, labels, strict=True):
                if label != UNSURE:
                    crop = crop_window(picture, wide_window(box), SIDE)
                    found.hands.append(WideCrop(crop, {label}, is_faint=True))
            if set(labels) <= {NONE}:
                for box in _around_heads(heads, random):
                    found.backgrounds.append(crop_window(picture, wide_window(box), SIDE))
        return found


def _around_heads(heads: Array, random: Random) -> Iterator[Array]:
    """Yield boxes of about a hand's size, on and near each head, where divers sign."""
    for head in heads:
        centre, half_side = (head[:2] + head[2:]) / 2, (head[2:] - head[:2]).mean() / 2
        for reach in (0.1, 0.3, 0.5):
            place = centre + reach * offset_beside(head, random)
            half = half_side * random.uniform(0.5, 1.1)
            yield np.concatenate([place - half, place + half])
