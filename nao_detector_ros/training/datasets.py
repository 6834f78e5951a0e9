"""Labelled frames from YOLO and COCO exports."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.frames import find_images

SPLIT_NAMES = {
    "train": {"train", "training", "train2017", "obj_train_data"},
    "val": {"val", "valid", "validation", "val2017", "obj_valid_data", "obj_validation_data"},
    "test": {"test", "test2017", "obj_test_data"},
}
ROBOT_NAMES = {"robot", "robots", "nao", "naos"}
NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.txt")


def no_boxes() -> Array:
    return np.zeros((0, 4), np.float32)


@dataclass(frozen=True)
class LabelledFrame:
    """Boxes are fractions of the image's width and height."""

    path: Path
    robots: Array
    unsure: Array  # regions that count neither as a robot nor as background


def load_frames(data: Path, split: str, robot_class: str | None = None) -> list[LabelledFrame]:
    """Read one split of an export, or the whole of a folder that is not divided into splits."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    folder = data if data.is_dir() else data.parent
    annotations = [data] if data.suffix == ".json" else _coco_files(data)
    if annotations:
        chosen = _choose_split(annotations, folder, split)
        frames = [frame for file in chosen for frame in _read_coco(file, robot_class)]
    else:
        frames = _read_yolo(folder, _choose_split(find_images(folder), folder, split), robot_class)
    return frames


def _choose_split(paths: list[Path], root: Path, split: str) -> list[Path]:
    by_split: dict[str | None, list[Path]] = defaultdict(list)
    for path in paths:
        words = [part.lower() for part in path.relative_to(root).parent.parts]
        if path.suffix == ".json":
            words += re.split(r"[_.]", path.name.lower())
        found = (name for name, spellings in SPLIT_NAMES.items() if spellings & set(words))
        by_split[next(found, None)].append(path)
    if not paths:
        raise InputError(f"{root}: no images")
    if split in by_split:
        return by_split[split]
    if len(by_split) == 1 and (None in by_split or split != "train"):
        return paths
    present = ", ".join(name for name in by_split if name)
    raise InputError(f"{root} has no {split} split, only: {present}. Name the folder to use")


def _robot_ids(names: dict[int, str], wanted: str | None, source: Path) -> set[int]:
    spellings = {name.strip().lower() for name in wanted.split(",")} if wanted else ROBOT_NAMES
    ids = {key for key, name in names.items() if {name.strip().lower(), str(key)} & spellings}
    if not ids:
        raise InputError(
            f"{source}: which class is the robot? Pass --robot-class with one or more of: "
            + ", ".join(names.values())
        )
    return ids


def _yolo_robot_ids(folder: Path, wanted: str | None) -> set[int]:
    folder = folder.resolve()
    places = (place / name for place in (folder, *folder.parents[:2]) for name in NAME_FILES)
    source = next((path for path in places if path.is_file()), None)
    if source is None:
        if wanted and wanted.isdecimal():
            return {int(wanted)}
        raise InputError(
            f"{folder}: no data.yaml, obj.names or COCO file names the classes. "
            "Pass --robot-class with the robot's number"
        )
    try:
        if source.suffix in (".yaml", ".yml"):
            names = yaml.safe_load(source.read_bytes())["names"]
        else:
            names = source.read_text("utf-8-sig").splitlines()
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        table = {int(key): str(name) for key, name in pairs}
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from None
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{source}: expected `names`, a list or table of the classes") from None
    return _robot_ids(table, wanted, source)


def _label_file(image: Path) -> Path:
    """In the nearest `labels` folder that mirrors an `images` folder, else beside the image."""
    image = image.absolute()
    for parent in image.parents:
        if parent.name == "images" and (parent.parent / "labels").is_dir():
            return (parent.parent / "labels" / image.relative_to(parent)).with_suffix(".txt")
    return image.with_suffix(".txt")


def _read_yolo(folder: Path, images: list[Path], robot_class: str | None) -> list[LabelledFrame]:
    ids = _yolo_robot_ids(folder, robot_class)
    labels = [_label_file(image) for image in images]
    if not any(label.is_file() for label in labels):
        raise InputError(f"{folder}: no label files; expected for example {labels[0]}")
    return [
        # Exporters write no file for a frame without objects.
        LabelledFrame(
            image, read_yolo_boxes(label, ids) if label.exists() else no_boxes(), no_boxes()
        )
        for image, label in zip(images, labels, strict=True)
    ]


def read_yolo_boxes(label: Path, ids: set[int]) -> Array:
    boxes = []
    for number, line in enumerate(label.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
        except ValueError:
            kind, values = 0.0, []
        if len(values) == 5:  # CVAT appends a track id
            values.pop()
        well_formed = len(values) >= 4 and len(values) % 2 == 0 and kind.is_integer()
        if not well_formed or not all(-0.5 <= value <= 1.5 for value in values):
            raise InputError(
                f"{label}, line {number}: expected `class x y width height` in fractions "
                f"of the image, not {line[:60]!r}"
            )
        if kind in ids:
            points = np.reshape(values, (-1, 2))
            if len(points) == 2:
                points = points[0] + [[-0.5], [0.5]] * points[1]
            boxes.append([*points.min(0), *points.max(0)])
    return _inside_image(boxes)


def _inside_image(boxes: list[Any]) -> Array:
    clipped = np.array(boxes, np.float32).reshape(-1, 4).clip(0, 1)
    kept: Array = clipped[(clipped[:, 2:] > clipped[:, :2]).all(1)]
    return kept


def _coco_files(folder: Path) -> list[Path]:
    patterns = ("*.coco.json", "instances*.json", "annotations.json")
    return sorted({file for pattern in patterns for file in folder.rglob(pattern)})


def _read_coco(file: Path, robot_class: str | None) -> list[LabelledFrame]:
    try:
        coco = json.loads(file.read_bytes())
        names = {int(entry["id"]): str(entry["name"]) for entry in coco["categories"]}
        ids = _robot_ids(names, robot_class, file)
        sizes = {image["id"]: [image["width"], image["height"]] * 2 for image in coco["images"]}
        boxes: dict[tuple[Any, bool], list[Array]] = defaultdict(list)
        for entry in coco["annotations"]:
            if entry["category_id"] in ids:
                x, y, width, height = map(float, entry["bbox"])
                box = np.array([x, y, x + width, y + height]) / sizes[entry["image_id"]]
                # CVAT sets iscrowd on every mask, crowd or not.
                crowd = bool(entry.get("iscrowd")) and "attributes" not in entry
                boxes[entry["image_id"], crowd].append(box)
        return [
            LabelledFrame(
                _coco_image(file, image["file_name"]),
                _inside_image(boxes[image["id"], False]),
                _inside_image(boxes[image["id"], True]),
            )
            for image in coco["images"]
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{file}: not COCO annotations ({type(error).__name__}: {error})"
        ) from None


def _coco_image(file: Path, name: str) -> Path:
    """Roboflow puts images beside the file; CVAT in `images`, or in `images/<subset>`."""
    root, subset = file.parent.parent, file.stem.removeprefix("instances_")
    places = (
        file.parent,
        file.parent / "images",
        root / "images" / subset,
        root / "images",
        root / subset,
    )
    for place in places:
        path = place / PureWindowsPath(name).as_posix()
        if path.is_file():
            return path
    raise InputError(f"{file}: its image {name} is missing")
