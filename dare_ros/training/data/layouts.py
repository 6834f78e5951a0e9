"""Samples from each way of storing them: CADDY's, class folders, box exports and recordings."""

import re
from bisect import bisect_right
from pathlib import Path, PurePosixPath

from dare_ros.signs.tree import PAPER_TREE
from dare_ros.stereo.files import find_pairs
from dare_ros.stereo.sources import BagOptions, read_pairs
from dare_ros.training.data.hand_boxes import is_export, read_export, with_boxes_beside
from dare_ros.training.data.intervals import read_intervals
from dare_ros.training.data.samples import Sample, label_key
from dare_ros.training.data.spreadsheets import read_rows
from onboard_common.arrays import Box
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import MAX_SIDE, Picture
from onboard_common.images.recording import save_picture
from onboard_common.sources import DropCounter, Shot
from onboard_common.training.box_splits import split_named

_CADDY_TABLE = re.compile(r"true_(positives|negatives)[^/]*\.csv$", re.IGNORECASE)
_CADDY_COLUMNS = ("scenario", "stereo left", "stereo right", "label name", "synthetic")
EPOCH_SECONDS = 1e8  # later times are clock times, as bag viewers show them


def read_files(path: Path) -> list[Sample]:
    """A folder, a zip file, or the YAML or COCO file of an export."""
    if path.suffix.lower() in (".json", ".yaml", ".yml") and path.is_file():
        return read_export(path, _read_class_folders)
    return read_folder(FileTree(path))


def read_folder(tree: FileTree) -> list[Sample]:
    tables = [name for name in tree.names if _CADDY_TABLE.search(name)]
    if tables:
        return [sample for table in tables for sample in _read_caddy(tree, table)]
    if is_export(tree):
        return read_export(tree.root, _read_class_folders)
    return with_boxes_beside(_read_class_folders(tree))


def _read_caddy(tree: FileTree, table: str) -> list[Sample]:
    root, source = PurePosixPath(table).parent, str(tree.root / table)
    try:
        data = tree.read(table)
    except BadFrameError as error:
        raise InputError(f"{source}: {error}") from None
    samples: dict[str, Sample] = {}
    for line, row in read_rows(data, source, _CADDY_COLUMNS):
        # Nine rows in ten are distorted copies, whose images the release does not hold.
        if row["synthetic"].lower() in ("1", "1.0", "true"):
            continue
        if row["synthetic"].lower() not in ("0", "0.0", "false") or not row["label name"]:
            raise InputError(f"{source}, line {line}: expected a label, and 0 or 1 as `synthetic`")
        names = (row["stereo left"], row["stereo right"])
        left, right = (Picture(tree, str(root / name.lstrip("/"))) for name in names)
        try:
            hands = (_boxes(row.get("roi left", "")), _boxes(row.get("roi right", "")))
        except ValueError:
            raise InputError(
                f"{source}, line {line}: a hand box is [x,y,w,h], or [x,y,w,h;x,y,w,h] for two"
            ) from None
        samples[left.name] = Sample(row["label name"], left, right, row["scenario"], hands=hands)
    return [samples[name] for name in sorted(samples)]


def _boxes(cell: str) -> tuple[Box, ...]:
    boxes = []
    for part in filter(None, cell.strip("[] ").split(";")):
        x, y, width, height = map(float, part.strip("[] ").split(","))
        if not all(abs(number) <= MAX_SIDE for number in (x, y, width, height)):
            raise ValueError(part)
        if min(width, height) > 0:
            boxes.append((x, y, x + width, y + height))
    return tuple(boxes)


def _read_class_folders(tree: FileTree) -> list[Sample]:
    """`[train|test/]CLASS/[CLIP/]picture`, which a zip may wrap in one more folder."""
    pairs = find_pairs(tree)
    if not pairs:
        raise InputError(f"{tree.root}: no images")
    folders = [PurePosixPath(left.name).parts[:-1] for left, _ in pairs]
    tops = {parts[:1] for parts in folders}
    is_wrapped = tree.root.is_file() and len(tops) == 1 and all(len(parts) > 1 for parts in folders)
    if is_wrapped and label_key(top := folders[0][0]) not in PAPER_TREE.labels:
        folders = folders if split_named(top) in ("val", "test") else [each[1:] for each in folders]
    # Among other classes, `test` with pictures right in it is a class too.
    named = [parts for parts in folders if split_named(*parts[:1])]
    splits = {parts[0] for parts in named if len(parts) > 1 or len(named) == len(folders)}
    samples = []
    for (left, right), parts in zip(pairs, folders, strict=True):
        split = split_named(*parts[:1]) if splits else None
        if splits and parts and not split:
            raise InputError(f"{tree.root}: {parts[0]} lies beside {min(splits)}, but is no split")
        parts = parts[bool(split) :]
        if not parts:
            raise InputError(
                f"{left} is in no class folder: put each class's pictures in a folder of its name"
            )
        if "true_positives" in parts or "true_negatives" in parts:
            raise InputError(
                f"{tree.root}: CADDY's labels are in its CSV files; name the folder that holds them"
            )
        if parts[-1].lower() in ("left", "right") and len(parts) > 1:
            raise InputError(f"{left}: name the views NAME_left and NAME_right, in one folder")
        clip = str(tree.root / PurePosixPath(left.name).parent) if len(parts) > 1 else ""
        samples.append(Sample(parts[0], left, right, "", clip, split in ("val", "test")))
    return samples


def read_recording(path: Path, table: Path, options: BagOptions, scratch: Path) -> list[Sample]:
    """The labelled frames are unpacked into `scratch`. Frames in no interval are left out."""
    intervals = read_intervals(table)
    starts = [interval.start for interval in intervals]
    scratch.mkdir(parents=True)
    tree = FileTree(scratch)
    samples: list[Sample] = []
    empty, seconds = set(intervals), 0.0

    def saved(shot: Shot, side: str) -> Picture:
        name = f"{seconds:.3f}s_{len(samples)}_{side}.jpg"
        save_picture(scratch / name, shot.frame.bgr())
        return Picture(tree, name)

    for left, right in read_pairs(path, DropCounter(), options):
        seconds = (left.recorded_at or 0) / 1e9 if starts[0] > EPOCH_SECONDS else left.elapsed or 0
        index = bisect_right(starts, seconds) - 1
        if index >= 0 and seconds < (interval := intervals[index]).end:
            views = saved(left, "left"), saved(right, "right") if right else None
            samples.append(
                Sample(interval.label, *views, str(path), f"{path}#{index}", seconds=left.elapsed)
            )
            empty.discard(interval)
    if empty:
        interval = min(empty)
        raise InputError(
            f"{table}, line {interval.line}: no frame from {interval.start:.1f} to "
            f"{interval.end:.1f} s; the last of {path} is at {seconds:.1f} s"
        )
    return samples
