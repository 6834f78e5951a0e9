"""Write labelled stereo stills in the layout of the CADDY release, as `dare render` does."""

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
FRAME_STEP = 10  # between file numbers; neighbouring ones would be taken for near-duplicates
_RANDOM_STREAM = (
    4  # training seeds its generators with other numbers, so it never sees these scenes
)


def write_stills(folder: Path, each: int, seed: int) -> None:
    """Write `each` JPEG pairs of every class, and one CSV table of their labels and hand boxes."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(_COLUMNS.split(","))
        for index, label in enumerate(track(PAPER_TREE.labels * each, "rendering")):
            random = np.random.default_rng([seed, _RANDOM_STREAM, index])
            scene = random_scene(label, random)
            names = [f"{FRAME_STEP * index:07d}_{side}.jpg" for side in ("left", "right")]
            for name, picture in zip(names, scene.pair(random), strict=True):
                (folder / name).write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
            hands = [] if label == NONE else scene.held_up
            boxes = [_format_boxes(scene.boxes(hands, is_right)) for is_right in (False, True)]
            # `synthetic` marks CADDY's distorted copies, whose files are absent.
            table.writerow(["rendered", *names, label, *boxes, 0])


def _format_boxes(boxes: Array) -> str:
    """Return corner boxes (N, 4) as CADDY writes them: `[x,y,w,h]` or `[x,y,w,h;x,y,w,h]`."""
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round().astype(int)
    return f"[{';'.join(','.join(map(str, box)) for box in sized)}]"
