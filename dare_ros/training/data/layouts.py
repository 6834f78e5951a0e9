"""Read samples from each layout: the CADDY release, class folders, box exports and recordings."""

import re
from bisect import bisect_right
from pathlib import Path, PurePosixPath

from dare_ros.signs.tree import NONE, PAPER_TREE
from dare_ros.stereo.files import find_pairs
from dare_ros.stereo.sources import BagOptions, read_pairs
from dare_ros.training.data.hand_boxes import is_export, read_export, with_boxes_beside
from dare_ros.training.data.intervals import Interval, read_intervals
from dare_ros.training.data.samples import Sample, label_key
from dare_ros.training.data.spreadsheets import read_rows
from onboard_common.arrays import Box
from onboard_common.detection.boxes import centre_of
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import MAX_SIDE, Picture
from onboard_common.images.recording import save_picture
from onboard_common.sources import DropCounter, Shot
from onboard_common.training.box_splits import split_named

_CADDY_TABLE = re.compile(r"true_(positives|negatives)[^/]*\.csv$", re.IGNORECASE)
_CADDY_COLUMNS = ("scenario", "stereo left", "stereo right", "label name", "synthetic")
_TEST_SPLITS = ("val", "test")
MIN_CLOCK_TIME = 1e8  # seconds; a later interval is in clock time, as bag viewers show it

Folders = tuple[str, ...]  # the names of the folders above a picture, from the data's root down


def read_files(path: Path) -> list[Sample]:
    """Return the samples in a folder or a zip file, or those of an export's YAML or JSON file."""
    if path.suffix.lower() in (".json", ".yaml", ".yml") and path.is_file():
        return read_export(path, _read_class_folders)
    return read_folder(FileTree(path))


def read_folder(tree: FileTree) -> list[Sample]:
    """Return the samples in a folder or a zip file, whichever layout its files show."""
    if tables := [name for name in tree.names if _CADDY_TABLE.search(name)]:
        return [sample for table in tables for sample in _read_caddy(tree, table)]
    if is_export(tree):
        return read_export(tree.root, _read_class_folders)
    return with_boxes_beside(_read_class_folders(tree))


def read_recording(path: Path, table: Path, options: BagOptions, scratch: Path) -> list[Sample]:
    """Return the frames of a bag or a video that lie in one of the table's intervals.

    They are saved as JPEG files in the new folder `scratch`. An interval with no frame is an error.
    """
    intervals = read_intervals(table)
    starts = [interval.start for interval in intervals]
    is_clock_time = starts[0] > MIN_CLOCK_TIME
    scratch.mkdir(parents=True)
    tree = FileTree(scratch)
    samples: list[Sample] = []
    without_frames, seconds = set(intervals), 0.0

    def save(shot: Shot, side: str) -> Picture:
        name = f"{seconds:.3f}s_{len(samples)}_{side}.jpg"
        save_picture(scratch / name, shot.frame.bgr())
        return Picture(tree, name)

    for left, right in read_pairs(path, DropCounter(), options):
        seconds = (left.recorded_at or 0) / 1e9 if is_clock_time else left.elapsed or 0
        index = bisect_right(starts, seconds) - 1
        if index >= 0 and seconds < (interval := intervals[index]).end:
            sample = Sample(
                interval.label,
                save(left, "left"),
                save(right, "right") if right else None,
                scenario=str(path),
                clip=f"{path}#{index}",
                hands=(_hand_in(interval, left.frame.size, table), ()),
                seconds=left.elapsed,
            )
            samples.append(sample)
            without_frames.discard(interval)
    if without_frames:
        interval = min(without_frames, key=lambda each: each.start)
        raise InputError(
            f"{table}, line {interval.line}: no frame from {interval.start:.1f} to "
            f"{interval.end:.1f} s; the last of {path} is at {seconds:.1f} s"
        )
    return samples


def _hand_in(interval: Interval, size: tuple[int, int], table: Path) -> tuple[Box, ...]:
    """Return the interval's signing hand, if it has one. It must lie in a frame of that size."""
    if not interval.hand or label_key(interval.label) == NONE:
        return ()
    if not all(0 <= at < side for at, side in zip(centre_of(interval.hand), size, strict=True)):
        raise InputError(
            f"{table}, line {interval.line}: the box lies outside the frame of {size[0]}x{size[1]}"
        )
    return (interval.hand,)


def _read_caddy(tree: FileTree, table: str) -> list[Sample]:
    """Return the real pairs that one of CADDY's CSV tables lists, sorted by file name."""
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
    """Parse CADDY's `[x,y,w,h;x,y,w,h]` into corner boxes. Raises ValueError for anything else."""
    boxes = []
    for part in filter(None, cell.strip("[] ").split(";")):
        x, y, width, height = map(float, part.strip("[] ").split(","))
        if not all(abs(number) <= MAX_SIDE for number in (x, y, width, height)):
            raise ValueError(part)
        if min(width, height) > 0:
            boxes.append((x, y, x + width, y + height))
    return tuple(boxes)


def _read_class_folders(tree: FileTree) -> list[Sample]:
    """Return the samples of the layout `[SPLIT/]CLASS/[CLIP/]picture`."""
    pairs = find_pairs(tree)
    if not pairs:
        raise InputError(f"{tree.root}: no images")
    all_folders = [PurePosixPath(left.name).parts[:-1] for left, _ in pairs]
    if tree.root.is_file() and _has_wrapper(all_folders):
        all_folders = [folders[1:] for folders in all_folders]
    split_folders = _split_folders(all_folders)
    samples = []
    for (left, right), folders in zip(pairs, all_folders, strict=True):
        split = None
        if split_folders and folders:
            if not (split := split_named(folders[0])):
                raise InputError(
                    f"{tree.root}: {folders[0]} lies beside {min(split_folders)}, but is no split"
                )
            folders = folders[1:]
        _check_class_folders(tree, left, folders)
        clip = str(tree.root / PurePosixPath(left.name).parent) if len(folders) > 1 else ""
        is_test = split in _TEST_SPLITS
        samples.append(Sample(folders[0], left, right, scenario="", clip=clip, is_test=is_test))
    return samples


def _has_wrapper(all_folders: list[Folders]) -> bool:
    """Return whether a zip file holds everything in one folder that is no class or test split."""
    if any(len(folders) < 2 for folders in all_folders):
        return False
    top, *others = {folders[0] for folders in all_folders}
    is_meaningful = label_key(top) in PAPER_TREE.labels or split_named(top) in _TEST_SPLITS
    return not others and not is_meaningful


def _split_folders(all_folders: list[Folders]) -> set[str]:
    """Return the names of the top folders that are splits, such as `train` and `test`."""
    named = [folders for folders in all_folders if split_named(*folders[:1])]
    # Beside other classes, a folder called `test` with pictures directly in it is a class too.
    are_all_named = len(named) == len(all_folders)
    return {folders[0] for folders in named if len(folders) > 1 or are_all_named}


def _check_class_folders(tree: FileTree, picture: Picture, folders: Folders) -> None:
    """Raise InputError for the usual mistakes in the folders above a picture, below its split."""
    if not folders:
        raise InputError(
            f"{picture} is in no class folder: put each class's pictures in a folder of its name"
        )
    if "true_positives" in folders or "true_negatives" in folders:
        raise InputError(
            f"{tree.root}: CADDY's labels are in its CSV files; name the folder that holds them"
        )
    if len(folders) > 1 and folders[-1].lower() in ("left", "right"):
        raise InputError(f"{picture}: name the views NAME_left and NAME_right, in one folder")
