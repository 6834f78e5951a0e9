"""Stereo pairs from files or from a bag."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from dare_ros.stereo.files import FileTree, find_pairs
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.bags.reader import Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.camera import Camera
from onboard_common.sources import DropCounter, Shot, recorded_shot

Pair = tuple[Shot, Shot | None]


@dataclass(frozen=True)
class BagOptions:
    left_topic: str | None = None
    right_topic: str | None = None
    encoding: str = ""
    side_by_side: bool = False
    stereo_tolerance: float = DEFAULT_TOLERANCE


def read_pairs(path: Path, drops: DropCounter, options: BagOptions) -> Iterator[Pair]:
    if is_bag(path):
        with closing(Bag(path)) as bag:
            yield from (pair for _, pair in bag_pairs(bag, drops, options))
        return
    for left, right in find_pairs(FileTree(path)):
        try:
            shot = Shot(str(left), left.read())
            if right:
                yield shot, Shot(str(right), right.read())
            else:
                yield _halves(shot) if options.side_by_side else (shot, None)
        except BadFrameError as error:
            drops.add(error)


def _halves(shot: Shot, right_camera: Camera | None = None) -> Pair:
    try:
        left, right = shot.frame.halves()
    except BadFrameError as error:
        raise BadFrameError(f"{shot.name}: {error}") from None
    return replace(shot, frame=left), replace(shot, frame=right, camera=right_camera)


def _image_topics(bag: Bag, options: BagOptions) -> list[str]:
    if options.side_by_side or (len(bag.image_topics) == 1 and not options.right_topic):
        return [bag.image_topic(options.left_topic, "--left-topic")]
    left = bag.image_topic(options.left_topic, "--left-topic", "left")
    right = bag.image_topic(options.right_topic, "--right-topic", "right")
    if left == right:
        raise InputError(f"{bag.path}: {left} cannot be both the left and the right view")
    return [left, right]


def bag_pairs(bag: Bag, drops: DropCounter, options: BagOptions) -> Iterator[tuple[int, Pair]]:
    """Each pair with the time at which it was recorded. A bag of one camera gives single views."""
    topics = _image_topics(bag, options)
    if options.side_by_side:
        infos = [bag.side_info_topic(side) for side in ("left", "right")]
    else:
        infos = [bag.camera_info_topic(topic) for topic in topics]
    cameras: list[Camera | None] = [None, None]
    pairer: Pairer[Shot] = Pairer(options.stereo_tolerance)
    for recorded in bag.read({*topics, *filter(None, infos)}):
        try:
            if recorded.topic in infos:
                cameras[infos.index(recorded.topic)] = Camera.rectified(recorded.message())
                continue
            shot = recorded_shot(bag, recorded, options.encoding, cameras[LEFT])
            if options.side_by_side:
                yield recorded.time, _halves(shot, cameras[RIGHT])
            elif len(topics) == 1:
                yield recorded.time, (shot, None)
            elif pair := pairer.add(topics.index(recorded.topic), shot.stamp or 0, shot):
                left, right = (replace(pair[side], camera=cameras[side]) for side in (LEFT, RIGHT))
                yield recorded.time, (left, right)
        except BadFrameError as error:
            drops.add(error)
    if unpaired := pairer.unpaired + pairer.waiting:
        drops.add(f"{unpaired} frames with no partner within --stereo-tolerance", unpaired)
