"""Read samples with hand boxes in YOLO or COCO form.

The sign comes from one of two places. In an export from a labelling tool, it is the class of a box.
If the boxes only say "hand", or lie in bare YOLO files, it is the name of the picture's folder.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from dare_ros.caddian.language import UNKNOWN
from dare_ros.signs.tree import NONE
from dare_ros.stereo.files import find_pairs
from dare_ros.training.data.samples import Sample, label_key
from onboard_common.arrays import Array, Box
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.file_tree import FileTree, in_natural_order
from onboard_common.images.frames import Picture
from onboard_common.progress import note
from onboard_common.training.box_labels import LabelledImage, read_box_labels, read_yolo_rows
from onboard_common.training.box_splits import NoSplitError

# The files by which a YOLO export is recognised.
_YOLO_FILE = re.compile(r"data(set)?\.ya?ml|[^/]*\.names|classes\.txt|(.*/)?labels/.*\.txt")
# Class names that are no signs.
_HAND = re.compile(r"((left|right)_)?(hand|glove)s?")
_BODY = re.compile(r"(diver|person|head|face|body)s?")
_EXPORT_FOLDERS = {"images", "data"}  # an export's own folders, which name no class


def is_export(tree: FileTree) -> bool:
    """Return whether the files are a YOLO or COCO export. A zip may wrap it in one more folder."""
    names = [*tree.names, *(name.partition("/")[2] for name in tree.names if tree.root.is_file())]
    tables = (tree.read(name) for name in tree.names if name.lower().endswith(".json"))
    return any(map(_YOLO_FILE.fullmatch, names)) or any(
        b'"annotations"' in text and b'"categories"' in text for text in tables
    )


def read_export(path: Path, read_class_folders: Callable[[FileTree], list[Sample]]) -> list[Sample]:
    """Return the samples of an export, given its folder or its YAML or JSON file.

    If no box names a sign, `read_class_folders` supplies the labels, and the export the hands.
    """
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path}: unpack a YOLO or COCO export, and name its folder")
    images, test_paths = _read_all_splits(path)
    tree = FileTree(path if path.is_dir() else path.parent)
    if any(map(_signs_in, images.values())):
        return _labelled_by_boxes(images, test_paths, tree)
    samples: list[Sample] = []
    with suppress(InputError):
        samples = read_class_folders(tree)
    if not {sample.label for sample in samples} - _EXPORT_FOLDERS:
        raise InputError(f"{path}: no box names a sign: make each sign a class, or a folder")

    def hands(picture: Picture) -> list[Array]:
        boxes = image.boxes if (image := images.get(_path_of(picture))) else {}
        return [box for name in boxes if _HAND.fullmatch(label_key(name)) for box in boxes[name]]

    return [
        _with_hands(replace(each, is_test=each.is_test or _path_of(each.left) in test_paths), hands)
        for each in samples
    ]


def with_boxes_beside(samples: list[Sample]) -> list[Sample]:
    """Return the samples, with the hand boxes of any YOLO file `NAME.txt` beside their pictures."""

    def hands(picture: Picture) -> list[Array]:
        file = Path(str(picture)).with_suffix(".txt")
        rows = read_yolo_rows(file) if file.is_file() else []
        if len({kind for kind, _ in rows}) > 1:
            raise InputError(f"{file}: several classes, and no data.yaml or classes.txt names them")
        return [np.clip(box, 0, 1) for _, box in rows]

    tree = samples[0].left.tree
    beside = {str(PurePosixPath(each.left.name).with_suffix(".txt")) for each in samples}
    if beside.isdisjoint(tree.names):
        return samples
    if tree.root.is_file():
        raise InputError(f"{tree.root}: unpack it, so that its YOLO files can be read")
    return [_with_hands(sample, hands) for sample in samples]


def _path_of(picture: Picture) -> Path:
    return Path(str(picture)).resolve()


def _read_all_splits(path: Path) -> tuple[dict[Path, LabelledImage], set[Path]]:
    """Return the images of all splits by their paths, and the paths of those that never train."""
    # An export with no splits is returned for each of the three, so all of it trains.
    splits: dict[str, dict[Path, LabelledImage]] = {"train": {}, "val": {}, "test": {}}
    for name in splits:
        with suppress(NoSplitError):
            splits[name] = {each.path.resolve(): each for each in read_box_labels(path, name, {})}
    images = splits["test"] | splits["val"] | splits["train"]
    return images, images.keys() - splits["train"].keys()


def _signs_in(image: LabelledImage) -> list[str]:
    """Return the names of the image's boxed classes that are signs."""
    keys = {label_key(name): name for name, boxes in image.boxes.items() if len(boxes)}
    return [
        name
        for key, name in keys.items()
        if key != NONE and not _HAND.fullmatch(key) and not _BODY.fullmatch(key)
    ]


def _labelled_by_boxes(
    images: dict[Path, LabelledImage], test_paths: set[Path], tree: FileTree
) -> list[Sample]:
    """Return samples that are labelled by their boxes' class. No box of a sign means `none`."""

    def hands(picture: Picture) -> list[Array]:
        image = images[_path_of(picture)]
        return [box for name in _signs_in(image) for box in image.boxes[name]]

    right_paths = _stereo_partners(tree, images)
    folders_with_boxes = {
        path.parent for path in images if any(map(len, images[path].boxes.values()))
    }
    samples, unclear = [], []
    for path in map(Path, in_natural_order(map(str, images.keys() - right_paths.values()))):
        signs = _signs_in(images[path])
        # A folder in which nobody drew a box has not been labelled, so it is not taken for rests.
        is_labelled = path.parent in folders_with_boxes or label_key(path.parent.name) == NONE
        if len(signs) > 1 or not is_labelled or UNKNOWN in map(label_key, signs):
            unclear.append(path)
            continue
        left = Picture(tree, str(path))
        right = Picture(tree, str(right_paths[path])) if path in right_paths else None
        label = signs[0] if signs else NONE
        sample = Sample(label, left, right, scenario="", is_test=path in test_paths)
        samples.append(_with_hands(sample, hands))
    if unclear:
        cause = f"with several signs or an `{UNKNOWN}` one, or in a folder with no box"
        note(f"left out {len(unclear)} pictures {cause}, such as {unclear[0]}")
    if rests := sum(sample.label == NONE for sample in samples):
        note(f"{rests} pictures have no box of a sign, and count as `{NONE}`")
    return sorted(samples, key=lambda sample: sample.label)  # so that a run's frames are neighbours


def _stereo_partners(tree: FileTree, images: dict[Path, LabelledImage]) -> dict[Path, Path]:
    """Return each left view's right view, for the pairs of which the export lists both."""
    pairs = ((_path_of(left), _path_of(right)) for left, right in find_pairs(tree) if right)
    return {left: right for left, right in pairs if left in images and right in images}


def _with_hands(sample: Sample, hands: Callable[[Picture], list[Array]]) -> Sample:
    """Return the sample with its hand boxes in pixels. `hands` gives them as fractions."""

    def in_pixels(picture: Picture | None) -> tuple[Box, ...]:
        with suppress(BadFrameError):  # it is reported later, when the images are checked
            if picture and (boxes := hands(picture)):
                return tuple(map(tuple, np.multiply(boxes, 2 * picture.read().size).tolist()))
        return ()

    if label_key(sample.label) == NONE:
        return sample
    return replace(sample, hands=(in_pixels(sample.left), in_pixels(sample.right)))
