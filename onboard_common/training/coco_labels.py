"""Read COCO exports, which have one JSON file of labels for many images."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.frames import read_image, upright_size
from onboard_common.progress import warn
from onboard_common.training.box_splits import locate
from onboard_common.training.labelled_image import (
    MAX_FRACTION,
    Classes,
    ClassMap,
    LabelledImage,
    LabelRow,
)


def find_coco_files(folder: Path) -> list[Path]:
    """Return the JSON files below `folder` that are COCO by their name or by their keys."""

    def is_coco(file: Path) -> bool:
        if re.fullmatch(r".*\.coco|instances.*|annotations", file.stem):
            return True
        text = file.read_bytes()
        return all(key in text for key in (b'"images"', b'"annotations"', b'"categories"'))

    return sorted(filter(is_coco, folder.rglob("[!.]*.json")))


def _coco_id(value: Any) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same."""
    return str(value).strip().removesuffix(".0")


def read_coco(file: Path, classes: Classes) -> list[LabelledImage]:
    """Read every image that one COCO file lists."""
    try:
        coco = json.loads(file.read_bytes())
        names = {_coco_id(entry["id"]): entry["name"] for entry in coco["categories"]}
        class_map = ClassMap(names, classes, file)
        _check_annotations(file, coco, class_map)
        annotations = defaultdict(list)
        for entry in coco["annotations"]:
            annotations[_coco_id(entry["image_id"])].append(entry)
        read = [
            (image, _coco_image(file, image, annotations[_coco_id(image["id"])], class_map))
            for image in coco["images"]
        ]
        return _without_turned(file, read)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{file}: not COCO annotations ({cause})") from None


def _check_annotations(file: Path, coco: Mapping[str, Any], class_map: ClassMap) -> None:
    """Warn of boxes that belong to no image, and refuse boxes that are not in pixels."""
    wanted = [
        entry
        for entry in coco["annotations"]
        if _coco_id(entry["category_id"]) in class_map.wanted_ids
    ]
    listed = {_coco_id(image["id"]) for image in coco["images"]}
    if unlisted := {_coco_id(entry["image_id"]) for entry in wanted} - listed:
        warn(f"{file}: has boxes of {len(unlisted)} unlisted images, such as id {min(unlisted)}")
    if wanted and np.max([_coco_box(entry) for entry in wanted]) <= MAX_FRACTION:
        raise InputError(f"{file}: its boxes are in fractions of the image, not in pixels")


def _stated_size(image: Mapping[str, Any]) -> list[float]:
    """Return the width and height that an image's entry gives, with 0 for a missing one."""
    return [float(image.get(side) or 0) for side in ("width", "height")]


def _without_turned(
    file: Path, images: list[tuple[Mapping[str, Any], LabelledImage]]
) -> list[LabelledImage]:
    """Leave out the pictures whose stated size is that of the picture on its side.

    Tools that treat EXIF orientation differently write three different boxes for such a picture,
    and the file does not say which.
    """
    kept: list[LabelledImage] = []
    turned: list[LabelledImage] = []
    for entry, image in images:
        (width, height), upright = _stated_size(entry), upright_size(image.path)
        is_turned = upright and math.isclose(width * upright[0], height * upright[1], rel_tol=0.01)
        has_boxes = any(map(len, (*image.boxes.values(), *image.crowds.values())))
        (turned if is_turned and has_boxes and width != height else kept).append(image)
    if turned:
        text = (
            f"{file}: {len(turned)} pictures, such as {turned[0].path.name}, have their width and "
            "height exchanged, as by an EXIF orientation, so their boxes cannot be placed. Export "
            "them as YOLO, or turn the files upright and label them again"
        )
        if not kept:
            raise InputError(text)
        warn(f"{text}. They are left out")
    return kept


def _coco_box(entry: Mapping[str, Any]) -> Array:
    """Return the corners, in pixels, of the upright box around one that may be rotated."""
    x, y, width, height = map(float, entry["bbox"])
    # CVAT writes the box as it was before it was turned about its centre.
    attributes = entry.get("attributes")
    given = {**entry, **attributes} if isinstance(attributes, dict) else entry
    angle = math.radians(float(given.get("rotation") or 0))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    centre = np.array([x + width / 2, y + height / 2])
    width, height = abs(width), abs(height)  # negative if the box was drawn from its far corner
    half = np.array([width * cos + height * sin, width * sin + height * cos]) / 2
    return np.concatenate([centre - half, centre + half])


def _coco_image(
    file: Path, image: Mapping[str, Any], entries: list[Any], class_map: ClassMap
) -> LabelledImage:
    """Return one image's labels, from its entry and the entries of its annotations."""
    path = _find_image(file, image["file_name"])
    size = _stated_size(image)
    size = size if min(size) > 0 else list(read_image(path).size)
    boxes: list[LabelRow] = []
    crowds: list[LabelRow] = []
    for entry in entries:
        category = _coco_id(entry["category_id"])
        if category not in class_map.wanted_ids:  # it is only counted, and may have no box
            boxes.append((category, None))
            continue
        box = _coco_box(entry) / (size * 2)
        # CVAT sets iscrowd on every mask, crowd or not.
        crowd = _coco_id(entry.get("iscrowd")).lower() in ("1", "true")
        kept = crowds if crowd and "attributes" not in entry else boxes
        kept.append((category, box))
    return class_map.label(path, boxes, crowds)


def _find_image(file: Path, name: str) -> Path:
    """Find an image. Roboflow puts it beside the file, and CVAT under `images`."""
    root, subset = file.parent.parent, file.stem.removeprefix("instances_")
    beside = [file.parent / folder for folder in ("", "images", "data", subset, f"images/{subset}")]
    path = locate(name, [*beside, root / "images" / subset, root / "images", root / subset])
    if path is None:
        raise InputError(f"{file}: its image {name} is missing")
    return path
