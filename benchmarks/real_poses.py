"""Read `poses.jsonl`, which gives real camera poses and three marked lines for HULKs' frames."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.pose import OPTICAL_IN_BODY, Pose
from onboard_common.images.frames import Frame, read_image

LINE_NAMES = ("border_line", "goal_box_line", "connecting_line")


class PosedFrame(NamedTuple):
    """A real frame that shows a corner of the goal box."""

    camera_name: str  # top or bottom
    frame: Frame
    camera: Camera
    pose: Pose  # of the optical frame, above the ground
    lines: dict[str, Array]  # the two ends (2, 2) of each of LINE_NAMES, in pixels


def read_posed_frames(data: Path) -> list[PosedFrame]:
    """Return the frames that `poses.jsonl` in the folder `data` lists."""
    posed = []
    for entry in map(json.loads, (data / "poses.jsonl").read_text("utf-8").splitlines()):
        frame = read_image(data / entry["image"])
        (fx, fy), (cx, cy) = entry["focal"], entry["centre"]
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        camera = Camera(matrix, np.zeros(5), False, *frame.size)
        pose = Pose(*entry["translation"], *entry["rotation_xyzw"]) @ OPTICAL_IN_BODY
        lines = {
            name: np.array([entry["marked"][f"{name}_{end}"] for end in (0, 1)]) + 0.5
            for name in LINE_NAMES
        }
        posed.append(PosedFrame(entry["camera"], frame, camera, pose, lines))
    return posed
