"""Stereo pairs from whatever holds frames."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dare_ros.stereo.files import find_pairs
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.bags.reader import Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.camera import Camera
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.file_tree import FileTree
from onboard_common.sources import DropCounter, Shot, bag_shots, is_file_tree, read_shots

Pair = tuple[Shot, Shot | None]


@dataclass(frozen=True)
class BagOptions:
    left_topic: str | None = None
    right_topic: str | None = None
    encoding: str = ""
    side_by_side: bool = False
    stereo_tolerance: float = DEFAULT_TOLERANCE
    mono: bool = False


def read_pairs(path: Path, drops: DropCounter, options: BagOptions) -> Iterator[Pair]:
    """A single view comes with None, unless `side_by_side` makes a pair of its halves."""
    if options.mono and (options.side_by_side or options.right_topic):
        raise InputError("--mono reads one view: leave out --side-by-side and --right-topic")
    cameras: list[Camera | None] = [None, None]
    if is_bag(path):
        pairs = _bag_pairs(path, drops, options, cameras)
    elif is_file_tree(path):
        pairs = _picture_pairs(FileTree(path), drops, options.mono)
    else:
        pairs = ((shot, None) for shot in read_shots(path, drops))
    for left, right in pairs:
        if options.side_by_side and right is None:
            try:
                left, right = (replace(left, frame=half) for half in left.frame.halves())
            except BadFrameError as error:
                drops.add(f"{left.name}: {error}")
                continue
        yield replace(left, camera=cameras[LEFT]), right and replace(right, camera=cameras[RIGHT])


def _picture_pairs(tree: FileTree, drops: DropCounter, mono: bool) -> Iterator[Pair]:
    depth = BitDepth(one_camera=False)
    for left, right in find_pairs(tree):
        try:
            shot = Shot(str(left), left.read(depth))
            yield shot, Shot(str(right), right.read(depth)) if right and not mono else None
        except BadFrameError as error:
            drops.add(error)


def _image_topics(bag: Bag, options: BagOptions) -> list[str]:
    if options.side_by_side or (len(bag.image_topics) == 1 and not options.right_topic):
        return [bag.image_topic(options.left_topic, "--left-topic")]
    left = bag.image_topic(options.left_topic, "--left-topic", "left")
    if options.mono:
        return [left]
    right = bag.image_topic(options.right_topic, "--right-topic", "right")
    if left == right:
        raise InputError(f"{bag.path}: {left} cannot be both the left and the right view")
    return [left, right]


def _bag_pairs(
    path: Path, drops: DropCounter, options: BagOptions, cameras: list[Camera | None]
) -> Iterator[Pair]:
    """Keeps each side's latest calibration in `cameras`."""

    def calibrate(side: int, info: Any) -> None:
        cameras[side] = Camera.rectified(info)

    pairer: Pairer[Shot] = Pairer(options.stereo_tolerance)
    with closing(Bag(path)) as bag:
        topics = _image_topics(bag, options)
        if options.side_by_side:
            infos = [bag.side_info_topic(side) for side in ("left", "right")]
        else:
            infos = [bag.camera_info_topic(topic) for topic in topics]
        # Two images in one namespace share a CameraInfo, which is taken for the left one's.
        listeners = {
            info: partial(calibrate, infos.index(info)) for info in infos if info is not None
        }
        for side, shot in bag_shots(bag, topics, listeners, drops, options.encoding):
            if len(topics) == 1:
                yield shot, None
            elif pair := pairer.add(side, shot.stamp or 0, shot):
                yield pair
    if unpaired := pairer.unpaired + pairer.waiting:
        drops.add(f"{unpaired} frames with no partner within --stereo-tolerance", unpaired)
