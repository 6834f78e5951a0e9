"""Read YOLO exports, which have one text file of labels for each image."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from onboard_common.errors import InputError
from onboard_common.progress import warn
from onboard_common.training.label_files import find_label_files, usual_label_file
from onboard_common.training.labelled_image import MAX_FRACTION, Classes, ClassMap, LabelledImage
from onboard_common.yaml_file import YamlFile

# The files that may name the classes, in order of preference. In the folders above the data only
# the usual names count, since any other file there may belong to something else.
_CLASS_FILES = ("data.y*ml", "dataset.y*ml", "*.y*ml", "*.names", "classes.txt", "*/classes.txt")
_CLASS_FILES_ABOVE = ("data.y*ml", "dataset.y*ml", "*.names", "classes.txt")


def read_yolo_settings(data: Path) -> tuple[Path | None, dict[str, Any]]:
    """Return the nearest file that names the classes, and its content.

    Without such a file, the result is None and an empty dictionary. The search covers `data` and
    the two folders above it. In the content, `names` is always a dictionary from class numbers to
    names.
    """
    folder = data.absolute()
    files = [data] * (data.suffix.lower() in (".yaml", ".yml"))
    for place in (folder, *folder.parents[:2]):
        patterns = _CLASS_FILES if place == folder else _CLASS_FILES_ABOVE
        files += [file for pattern in patterns for file in sorted(place.glob(pattern))]
    for file in files:
        text = file.read_bytes()
        try:
            if file.suffix.lower() not in (".yaml", ".yml"):
                return file, {"names": dict(enumerate(text.decode("utf-8-sig").splitlines()))}
            if file == data or file.stem in ("data", "dataset") or re.search(rb"\bnames\b", text):
                given = YamlFile(file).content.items()
                settings = {key: value for key, value in given if value not in ("null", "~")}
                names = settings["names"]
                pairs = enumerate(names) if isinstance(names, list) else names.items()
                return file, settings | {"names": {int(key): name for key, name in pairs}}
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(f"{file}: expected `names`, a list or table of the classes") from None
    return None, {}


def read_yolo(
    images: list[Path], source: Path, settings: Mapping[str, Any], classes: Classes
) -> list[LabelledImage]:
    """Read the labels of `images`. `source` and `settings` come from `read_yolo_settings`."""
    numbers = {int(each): each for names in classes.values() for each in names if each.isdecimal()}
    class_map = ClassMap(settings.get("names", numbers), classes, source)
    try:
        keypoints, dimensions = map(int, settings.get("kpt_shape") or (0, 0))
    except (TypeError, ValueError):
        raise InputError(f"{source}: expected `kpt_shape: [keypoints, 2 or 3]`") from None
    labels = find_label_files(images)
    if not any(labels.values()):
        example = usual_label_file(images[0])
        raise InputError(f"{source}: no label files; expected for example {example}")
    rows = [
        read_yolo_rows(each, keypoints * dimensions) if each else [] for each in labels.values()
    ]
    used = {number for own in rows for number, _ in own}
    if "names" in settings and (unnamed := used - settings["names"].keys()):
        warn(
            f"{source}: the labels use class {min(unnamed)}, which it does not name, so those "
            "boxes are background: check that the numbers start at 0"
        )
    return [class_map.label(image, own) for image, own in zip(labels, rows, strict=True)]


def read_yolo_rows(label: Path, keypoint_values: int = 0) -> list[tuple[int, list[float]]]:
    """Return each row of a label file as its class number and its corners, in fractions.

    A row may be a box, a polygon, or a pose whose box is followed by `keypoint_values` numbers. A
    polygon gives the box around it.
    """
    rows = []
    for number, line in enumerate(label.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
        except ValueError:
            kind, values = 0.0, []
        # A box may be followed by keypoints, and by the track id that CVAT adds.
        if len(values) - 4 in (1, keypoint_values, keypoint_values + 1):
            values = values[:4]
        is_polygon = len(values) > 4 and len(values) % 2 == 0 and not keypoint_values
        well_formed = (len(values) == 4 or is_polygon) and kind.is_integer()
        if not well_formed or not all(
            1 - MAX_FRACTION <= value <= MAX_FRACTION for value in values
        ):
            raise InputError(
                f"{label}, line {number}: expected `class x y width height` in fractions of the "
                f"image, and then any keypoints that `kpt_shape` announces, not {line[:60]!r}"
            )
        points = np.reshape(values, (-1, 2))
        if not is_polygon:
            points = points[0] + [[-0.5], [0.5]] * points[1]
        rows.append((int(kind), [*points.min(0), *points.max(0)]))
    return rows
