"""Labelled stereo stills with hand boxes, in the layout of the CADDY release."""

import csv
from pathlib import Path

import cv2
import numpy as np

from dare_ros.signs.tree import NONE, PAPER_TREE
from dare_ros.simulation.scenes import random_scene
from onboard_common.arrays import Array
from onboard_common.progress import track

TABLE = "rendered_true_positives.csv"
_COLUMNS = "scenario,stereo left,stereo right,label name,roi left,roi right,synthetic"
FRAME_STEP = 10  # neighbouring numbers would be taken for one run of near-duplicates


def _cell(boxes: Array) -> str:
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round().astype(int)
    return f"[{';'.join(','.join(map(str, box)) for box in sized)}]"


def write_stills(folder: Path, each: int, seed: int) -> None:
    """The stream of scenes is one that no training seed draws."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(_COLUMNS.split(","))
        for index, label in enumerate(track(PAPER_TREE.labels * each, "rendering")):
            random = np.random.default_rng([seed, 4, index])
            scene = random_scene(label, random)
            names = [f"{FRAME_STEP * index:07d}_{side}.jpg" for side in ("left", "right")]
            for name, picture in zip(names, scene.pair(random), strict=True):
                (folder / name).write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
            hands = [] if label == NONE else scene.held_up
            boxes = [_cell(scene.boxes(hands, is_right)) for is_right in (False, True)]
            # `synthetic` marks CADDY's distorted copies, whose files are absent.
            table.writerow(["rendered", *names, label, *boxes, 0])
