"""Find which files of a YOLO or COCO export belong to its train, val and test splits."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from onboard_common.errors import InputError
from onboard_common.images.frames import IMAGE_SUFFIXES, find_images
from onboard_common.progress import warn

Splits = dict[str | None, list[Path]]  # None holds the files that are in no split

_SPLIT_NAME = re.compile(
    r"(?:obj_)?(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id|idation)?)|(?P<test>test(?:ing)?))"
    r"(?:_data|[_ -]?set|\d{4})?",
    re.IGNORECASE,
)


class NoSplitError(InputError):
    """The data has splits, but nothing in the one that was asked for."""


def split_named(*words: str) -> str | None:
    """Return `train`, `val` or `test` for the first word that names a split, or else None.

    Exporters spell them in many ways, such as `Validation_set`, `obj_train_data` and `val2017`.
    """
    matches = (_SPLIT_NAME.fullmatch(word) for word in words)
    return next((match.lastgroup for match in matches if match), None)


def locate(name: str, folders: Sequence[Path]) -> Path | None:
    """Return the file or folder that an export calls `name`, or None if it is not there.

    Exports are moved between machines, so their paths are often stale. The longest ending of `name`
    that exists below one of `folders` is taken. That also mends Roboflow's `../train/images`.
    """
    written = Path(PureWindowsPath(name.strip()).as_posix())
    parts = [part for part in written.parts if part not in ("/", "..")]
    ends = [Path(*parts[start:]) for start in range(len(parts))]
    places = (folder / end for end in (*ends[:1], written, *ends[1:]) for folder in folders)
    return next((place for place in places if place.exists()), None)


def named_splits(paths: Iterable[Path], root: Path) -> Splits:
    """Group paths by the split that their folders below `root`, or a COCO file's name, spell."""
    splits: Splits = defaultdict(list)
    for path in paths:
        words = list(Path(os.path.relpath(path, root)).parent.parts)
        if path.suffix.lower() == ".json":
            words += re.split(r"[_. -]", path.name)
        splits[split_named(*words)].append(path)
    return splits


def _listed_images(entry: object, folders: list[Path], source: Path) -> list[Path]:
    """Return the images that an entry of the file `source` names.

    The entry is an image, a folder, a `.txt` list of images, or a list of any of those. It is
    looked for below `folders`.
    """
    if isinstance(entry, list):
        return [path for each in entry for path in _listed_images(each, folders, source)]
    place = locate(str(entry), folders)
    if place is None:
        is_image = Path(str(entry).strip()).suffix.lower() in IMAGE_SUFFIXES
        raise (InputError if is_image else NoSplitError)(f"{source}: {entry} is missing")
    if place.is_dir():
        return find_images(place)
    if place.suffix.lower() in IMAGE_SUFFIXES:
        return [place]
    lines = [line for line in place.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    if odd := [line for line in lines if Path(line.strip()).suffix.lower() not in IMAGE_SUFFIXES]:
        raise InputError(f"{place}: expected an image's path on each line, not {odd[0][:60]!r}")
    return _listed_images(lines, [place.parent, *folders], place)


def declared_splits(
    folder: Path, source: Path | None, settings: Mapping[str, Any], wanted: str
) -> Splits:
    """Return the images below `folder` by split.

    `source` is the file that names the classes, and `settings` is its content. Splits that it
    declares come first, then lists such as `train.txt`, then the names of folders. A declared split
    that is missing is an error only if it is the `wanted` one.
    """
    home = source.parent if source and source.suffix != ".txt" else folder
    root = locate(str(settings.get("path") or "."), [home]) or home
    lists = {file.stem: file.name for file in home.glob("*.txt") if split_named(file.stem)}
    splits: Splits = {}
    for key, entry in (lists | dict(settings)).items():
        if (name := split_named(key)) and entry:
            try:
                splits[name] = _listed_images(entry, [root, home], source or folder)
            except InputError:
                # Exporters declare splits that they did not write.
                if name == wanted and home.samefile(folder):
                    raise
    if not home.samefile(folder):
        splits = _within(splits, folder)
    taken = {path.resolve() for paths in splits.values() for path in paths}
    others = [path for path in find_images(folder) if not taken or path.resolve() not in taken]
    return _without_overlap(dict(named_splits(others, folder)) | splits, folder)


def _within(splits: Splits, folder: Path) -> Splits:
    """Return the parts of the splits inside a folder that the user named within an export.

    A folder that lies within one split is to be used whole, so it gets no splits.
    """
    inside = folder.resolve()
    parts = {
        name: own
        for name, paths in splits.items()
        if (own := [path for path in paths if path.parent.resolve().is_relative_to(inside)])
    }
    return parts if len(parts) > 1 else {}


def _without_overlap(splits: Splits, folder: Path) -> Splits:
    """Return the splits without any image in both train and a scored split."""
    training = {path.resolve(): path for path in splits.get("train", [])}
    for name in splits.keys() & {"val", "test"}:
        shared = training.keys() & {path.resolve() for path in splits[name]}
        # Some tools insist on a val split, so people list their training images there again.
        if shared and len(shared) == len(training):
            splits[name] = [path for path in splits[name] if path.resolve() not in shared]
        elif shared:
            warn(f"{folder}: {len(shared)} images are in both train and {name}; they do not train")
            training = {key: path for key, path in training.items() if key not in shared}
    return splits | ({"train": list(training.values())} if training else {})


def choose_split(splits: Splits, wanted: str, source: Path) -> list[Path]:
    """Return the files of the `wanted` split, or raise NoSplitError if it has none.

    Data without splits is returned whole. So is data with only a val or a test split, unless it is
    wanted for training.
    """
    wanted = split_named(wanted) or wanted
    present = [name for name, paths in splits.items() if paths]
    if not present:
        raise InputError(f"{source}: no images")
    if wanted in present:
        return splits[wanted]
    if wanted in splits:
        raise NoSplitError(f"{source}: the {wanted} split is empty, or holds only training images")
    if len(splits) == 1 and (present == [None] or "train" not in (wanted, *present)):
        return splits[present[0]]
    raise NoSplitError(
        f"{source} has no {wanted} split, or it is empty; it has: "
        f"{', '.join(filter(None, present))}. Name the folder to use"
    )
