"""Read the labelled boxes of a YOLO or COCO export, whichever it is, for any classes."""

from pathlib import Path

from onboard_common.errors import InputError
from onboard_common.images.frames import find_images
from onboard_common.training.box_splits import choose_split, declared_splits, named_splits
from onboard_common.training.coco_labels import find_coco_files, read_coco
from onboard_common.training.label_files import usual_label_file
from onboard_common.training.labelled_image import Classes, LabelledImage, no_boxes
from onboard_common.training.yolo_labels import read_yolo, read_yolo_rows, read_yolo_settings

__all__ = ["Classes", "LabelledImage", "no_boxes", "read_box_labels", "read_yolo_rows"]


def read_box_labels(data: Path, split: str, classes: Classes) -> list[LabelledImage]:
    """Return the images of one split (train, val or test), or all of them if there are no splits.

    `data` is an export's folder, a folder inside it, its YAML file or a COCO file. The export must
    name the first of `classes`. Case, punctuation and a plural's s are ignored in names. If
    `classes` is empty, each of the export's classes is read under its own name.
    """
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if data.suffix.lower() == ".json":
        if split == "train":  # this raises if the file's name says that it is another split
            choose_split(named_splits([data], data.parent), split, data)
        return read_coco(data, classes)
    folder = data if data.is_dir() else data.parent
    source, settings = read_yolo_settings(data)
    is_yolo = source and any(usual_label_file(image).is_file() for image in find_images(folder))
    if data.is_dir() and not is_yolo and (files := find_coco_files(folder)):
        return _read_coco_split(files, folder, split, classes)
    paths = choose_split(declared_splits(folder, source, settings, split), split, folder)
    return read_yolo(paths, source or folder, settings, classes)


def _read_coco_split(
    files: list[Path], folder: Path, split: str, classes: Classes
) -> list[LabelledImage]:
    """Read the COCO files of one split. Of two files that list an image, the first one counts."""
    files_by_split = named_splits(files, folder)
    chosen = choose_split(files_by_split, split, folder)
    images = {image.path: image for file in chosen[::-1] for image in read_coco(file, classes)}
    # A file that names no split may list the images of every split, each in a folder of its own.
    if None in files_by_split and len(images_by_split := named_splits(images, folder)) > 1:
        return [images[path] for path in choose_split(images_by_split, split, folder)]
    return list(images.values())
