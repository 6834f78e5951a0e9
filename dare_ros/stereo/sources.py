"""Read stereo pairs, with their calibrations, from a bag, a video or a folder of pictures."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from dare_ros.stereo.files import find_pairs
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.bags.reader import Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.calibration import Calibrator, CameraHints
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.file_tree import FileTree
from onboard_common.problems import Problem
from onboard_common.sources import DropCounter, Shot, bag_shots, is_file_tree, read_shots

Pair = tuple[Shot, Shot | None]  # the left view, and the right one if there is one

# Width over height of the widest single view. Two 4:3 views make 2.67, and one 16:9 view 1.78.
MAX_ASPECT_RATIO = 2.2
MAY_HOLD_BOTH = Problem(
    "no bearings or ranges, since the image is wide enough to hold two views",
    "pass --side-by-side, or --mono if it is one view",
)


@dataclass(frozen=True)
class BagOptions:
    """How to find and decode the views in a recording. These mirror the command-line options."""

    left_topic: str | None = None  # None chooses the image topic with `left` in its name
    right_topic: str | None = None  # None chooses the one with `right`
    encoding: str = ""  # overrides the encoding that the images state
    side_by_side: bool = False  # each image holds both views, the left one on the left
    stereo_tolerance: float = DEFAULT_TOLERANCE  # seconds by which a pair's stamps may differ
    mono: bool = False  # read only the left view
    hints: CameraHints = field(default_factory=CameraHints)  # what CameraInfo does not say
    fps: float | None = None  # the frame rate of a video that states none


def read_pairs(path: Path, drops: DropCounter, options: BagOptions) -> Iterator[Pair]:
    """Yield the pairs of a bag, a video, a picture or a folder of pictures, in order.

    A single view comes with None as its right view. Frames that cannot be read or paired are
    skipped and counted in `drops`.
    """
    if options.mono and (options.side_by_side or options.right_topic):
        raise InputError("--mono reads one view: leave out --side-by-side and --right-topic")
    # A field of view gives no baseline, so it is of no use for the right view.
    calibrators = Calibrator(options.hints), Calibrator(replace(options.hints, fov=None))
    if is_bag(path):
        pairs = _bag_pairs(path, drops, options, calibrators)
    elif is_file_tree(path):
        pairs = _picture_pairs(FileTree(path), drops, options.mono)
    else:
        pairs = ((shot, None) for shot in read_shots(path, drops, fps=options.fps))
    if options.side_by_side:
        pairs = _split_side_by_side(pairs, drops)
    for left, right in pairs:
        left = left.calibrated(calibrators[LEFT])
        is_wide = left.frame.width > MAX_ASPECT_RATIO * left.frame.height
        if left.camera and is_wide and not (right or options.mono):
            left = replace(left, camera=MAY_HOLD_BOTH)
        yield left, right and right.calibrated(calibrators[RIGHT])


def _split_side_by_side(pairs: Iterator[Pair], drops: DropCounter) -> Iterator[Pair]:
    """Turn each single view into the pair of its left and right halves."""
    for left, right in pairs:
        if right is None:
            try:
                left, right = (replace(left, frame=half) for half in left.frame.halves())
            except BadFrameError as error:
                drops.add(f"{left.name}: {error}")
                continue
        yield left, right


def _picture_pairs(tree: FileTree, drops: DropCounter, mono: bool) -> Iterator[Pair]:
    """Yield the pictures of a folder or zip file, paired by their names."""
    bit_depth = BitDepth(one_camera=False)
    for left, right in find_pairs(tree):
        try:
            left_shot = Shot(str(left), left.read(bit_depth))
            right_shot = Shot(str(right), right.read(bit_depth)) if right and not mono else None
        except BadFrameError as error:
            drops.add(error)
        else:
            yield left_shot, right_shot


def image_topics(bag: Bag, options: BagOptions) -> list[str]:
    """Return the left view's topic, and the right view's if it has one of its own."""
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
    path: Path, drops: DropCounter, options: BagOptions, calibrators: Sequence[Calibrator]
) -> Iterator[Pair]:
    """Yield a bag's images, paired by their stamps, and feed its CameraInfos to `calibrators`."""
    pairer: Pairer[Shot] = Pairer(options.stereo_tolerance)
    with closing(Bag(path)) as bag:
        topics = image_topics(bag, options)
        if options.side_by_side:
            info_topics = bag.side_by_side_info_topics(topics[0])
        else:
            info_topics = [bag.camera_info_topic(topic) for topic in topics]
        infos = [*zip(info_topics, calibrators, strict=False)]
        for side, shot in bag_shots(bag, topics, infos, drops, options.encoding):
            if len(topics) == 1:
                yield shot, None
            elif pair := pairer.add(side, shot.stamp or 0, shot):
                yield pair
    if unpaired := pairer.unpaired + pairer.waiting:
        drops.add(f"{unpaired} frames with no partner within --stereo-tolerance", unpaired)
