"""Frames with their robots, from YOLO and COCO exports."""

from dataclasses import dataclass
from pathlib import Path

from onboard_common.arrays import Array
from onboard_common.training.box_labels import read_box_labels


@dataclass(frozen=True)
class LabelledFrame:
    """Boxes are fractions of the image's width and height."""

    path: Path
    robots: Array
    unsure: Array  # regions that count neither as a robot nor as background


def load_frames(data: Path, split: str, robot_class: str | None = None) -> list[LabelledFrame]:
    """Read one split of an export, or the whole of a folder that is not divided into splits."""
    classes = {"robot": (robot_class or "robot,nao").split(",")}
    return [
        LabelledFrame(image.path, image.boxes["robot"], image.crowds["robot"])
        for image in read_box_labels(data, split, classes)
    ]
