"""Frames with their robots, balls and goal posts, from YOLO and COCO exports."""

import hashlib
from dataclasses import replace
from pathlib import Path

from nao_detector_ros.detection.classes import CLASS_NAMES
from onboard_common.errors import InputError
from onboard_common.images.frames import find_images
from onboard_common.training.box_labels import LabelledImage, read_box_labels
from onboard_common.training.detection.labels import LabelledFrame


def load_frames(
    data: Path, split: str, robot_class: str | None = None, robots_only: bool = False
) -> list[LabelledFrame]:
    """Read one split of an export, or the whole of a folder that is not divided into splits.

    Balls and goal posts count as unlabelled if the split has no box of them, or if `robots_only`.
    """
    classes = {"robot": (robot_class or "robot,nao").split(",")}
    if not robots_only:
        classes |= {"ball": ["ball"], "goal_post": ["goal post", "post"]}
    images = read_box_labels(data, split, classes)
    used = {"robot"} | {name for each in images for name, own in each.boxes.items() if len(own)}
    return [
        LabelledFrame.of(
            replace(each, crowds={name: each.crowds[name] for name in used & set(each.crowds)}),
            CLASS_NAMES,
        )
        for each in images
    ]


def unlabelled_frames(folder: Path) -> list[LabelledFrame]:
    paths = find_images(folder)
    if not paths:
        raise InputError(f"{folder}: no images")
    return [LabelledFrame.of(LabelledImage(path, {}, {}), CLASS_NAMES) for path in paths]


def refuse_validation_frames(
    training: list[LabelledFrame], further: list[LabelledFrame], data: Path, robot_class: str | None
) -> None:
    """Raise if a frame is a file of the validation split beside `training`, or a copy of one."""
    try:
        validation = {frame.path for frame in load_frames(data, "val", robot_class)}
    except InputError:  # it has no validation split
        return
    # Data that is not split is taken whole for either.
    digests = {_digest(path): path for path in validation - {frame.path for frame in training}}
    for frame in training + further if digests else ():
        if twin := digests.get(_digest(frame.path)):
            raise InputError(
                f"{frame.path} is the validation frame {twin}: remove one, or scores would flatter"
            )


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
