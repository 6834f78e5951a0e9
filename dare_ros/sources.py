"""Stereo pairs from files or from a bag."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dare_ros.files import FileTree, find_pairs
from dare_ros.pairing import Pairer
from onboard_common.bags import IMAGE_TYPES, Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.sources import DropCounter, Shot, recorded_shot

Pair = tuple[Shot, Shot | None]


@dataclass(frozen=True)
class BagOptions:
    left_topic: str | None = None
    right_topic: str | None = None
    encoding: str = ""


def read_pairs(path: Path, drops: DropCounter, options: BagOptions) -> Iterator[Pair]:
    if is_bag(path):
        with closing(Bag(path)) as bag:
            yield from (pair for _, pair in bag_pairs(bag, drops, options))
        return
    for left, right in find_pairs(FileTree(path)):
        try:
            yield Shot(str(left), left.read()), Shot(str(right), right.read()) if right else None
        except BadFrameError as error:
            drops.add(error)


def bag_pairs(bag: Bag, drops: DropCounter, options: BagOptions) -> Iterator[tuple[int, Pair]]:
    """Each pair with the time at which it was recorded. A bag of one camera gives single views."""
    cameras = [topic for topic, kind in bag.types.items() if kind in IMAGE_TYPES]
    if len(cameras) == 1 and not options.right_topic:
        topics = [bag.image_topic(options.left_topic, "--left-topic")]
    else:
        topics = [
            bag.image_topic(options.left_topic, "--left-topic", "left"),
            bag.image_topic(options.right_topic, "--right-topic", "right"),
        ]
        if topics[0] == topics[1]:
            raise InputError(f"{bag.path}: {topics[0]} cannot be both the left and the right view")
    pairer: Pairer[Shot] = Pairer()
    for recorded in bag.read(topics):
        try:
            shot = recorded_shot(bag, recorded, options.encoding)
        except BadFrameError as error:
            drops.add(error)
            continue
        if len(topics) == 1:
            yield recorded.time, (shot, None)
        elif pair := pairer.add(topics.index(recorded.topic), shot.stamp or 0, shot):
            yield recorded.time, pair
    if unpaired := pairer.unpaired + pairer.waiting:
        drops.add(f"{unpaired} frames with no partner of the same stamp", unpaired)
