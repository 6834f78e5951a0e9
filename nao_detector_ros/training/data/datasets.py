"""Read the labelled frames of a YOLO or COCO export under the detector's class ids."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nao_detector_ros.detection.classes import CLASS_NAMES, ROBOT
from nao_detector_ros.detection.manifest import CLASS_NAME_PATTERN
from onboard_common.errors import InputError
from onboard_common.images.frames import find_images
from onboard_common.sources import is_recording
from onboard_common.training.box_labels import LabelledImage, read_box_labels
from onboard_common.training.detection.labels import LabelledFrame, true_boxes

# What exports call the built-in classes. Case, punctuation and a plural's s do not matter.
EXPORT_NAMES = {"robot": ("robot", "nao"), "ball": ("ball",), "goal_post": ("goal post", "post")}
LABEL_SUFFIXES = {".txt", ".json", ".yaml", ".yml", ".names", ".xml", ".csv"}


@dataclass(frozen=True)
class Dataset:
    """One split's frames, and the number of boxes of each class that was not read."""

    frames: list[LabelledFrame]
    other_classes: Counter[str]


def class_names_with(labels: Iterable[str]) -> tuple[str, ...]:
    """Return the class names by id: the built-in classes, then the other `labels` in order."""
    return tuple(dict.fromkeys([*CLASS_NAMES, *labels]))


def as_class_name(text: str) -> str:
    """Spell an export's class name as a model does: "Penalty Spot" becomes `penalty_spot`."""
    name = re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
    if not re.fullmatch(CLASS_NAME_PATTERN, name):
        raise InputError(
            f"{text!r} cannot name a class: rename it in the data to at most 40 ASCII letters, "
            "digits and underscores, beginning with a letter"
        )
    return name


def read_dataset(
    data: Path,
    split: str,
    robot_class: str | None = None,
    labels: Sequence[str] = CLASS_NAMES,
    robots_only: bool = False,
) -> Dataset:
    """Read one split of an export, or the whole of a folder that has no splits.

    `robot_class` gives the export's names or numbers for robots, separated by commas. The class ids
    are those of `class_names_with(labels)`. A class other than the robot counts as unlabelled, not
    as absent, if the split has no box of it or if `robots_only` is set.
    """
    names = class_names_with(labels)
    robot = names[ROBOT]
    classes = {
        name: EXPORT_NAMES.get(name, (name,)) for name in ([robot] if robots_only else names)
    }
    if robot_class:
        classes[robot] = tuple(robot_class.split(","))
    images = read_box_labels(data, split, classes)
    labelled = {robot} | {name for each in images for name in each.boxes if len(each.boxes[name])}
    frames, other_classes = [], Counter[str]()
    for image in images:
        crowds = {name: boxes for name, boxes in image.crowds.items() if name in labelled}
        frames.append(LabelledFrame.of(replace(image, crowds=crowds), names))
        other_classes.update(image.other_classes)
    return Dataset(frames, other_classes)


def load_frames(
    data: Path, split: str, robot_class: str | None = None, labels: Sequence[str] = CLASS_NAMES
) -> list[LabelledFrame]:
    """Return only the frames of `read_dataset`."""
    return read_dataset(data, split, robot_class, labels).frames


def other_views(data: Path, robot_class: str | None, labels: Sequence[str]) -> list[LabelledFrame]:
    """Return the training frames of an export in which only the robots count as labelled."""
    return read_dataset(data, "train", robot_class, labels, robots_only=True).frames


def unlabelled_frames(folder: Path, labels: Sequence[str] = CLASS_NAMES) -> list[LabelledFrame]:
    """Return a folder's pictures as frames in which every class is unlabelled."""
    paths = find_images(folder)
    if not paths:
        raise InputError(f"{folder}: no images")
    return [unlabelled_frame(path, labels) for path in paths]


def unlabelled_frame(path: Path, labels: Sequence[str]) -> LabelledFrame:
    """Return one picture as a frame in which every class is unlabelled."""
    return LabelledFrame.of(LabelledImage(path, {}, {}), class_names_with(labels))


def is_bare_recording(data: Path) -> bool:
    """Return whether `data` is a bag, a video, or a folder of pictures with no file of labels."""
    if is_recording(data):
        return True
    has_labels = (path.suffix.lower() in LABEL_SUFFIXES for path in data.rglob("*"))
    return data.is_dir() and not any(has_labels)


def validation_frames(
    data: Path, training: list[LabelledFrame], robot_class: str | None, labels: Sequence[str]
) -> list[LabelledFrame]:
    """Return the validation split that lies beside `training`, which is empty if there is none."""
    try:
        frames = load_frames(data, "val", robot_class, labels)
    except InputError:
        return []
    # Data without splits is read whole, whichever split is asked for.
    training_paths = {frame.path for frame in training}
    return [frame for frame in frames if frame.path not in training_paths]


def refuse_copies(frames: list[LabelledFrame], validation: list[LabelledFrame]) -> None:
    """Raise InputError if one of `frames` has the same bytes as a validation frame."""
    originals = {_digest(frame.path): frame.path for frame in validation}
    for frame in frames if originals else ():
        if original := originals.get(_digest(frame.path)):
            raise InputError(
                f"{frame.path} is the validation frame {original}: remove one, or scores would "
                "flatter"
            )


def count_objects(frames: list[LabelledFrame], class_id: int) -> int:
    """Count the labelled objects of one class."""
    return sum(len(true_boxes(frame.objects, class_id)) for frame in frames)


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
