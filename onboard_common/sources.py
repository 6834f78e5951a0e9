"""Frames from a picture, a folder, a zip file, a video or a bag."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from onboard_common.bags.reader import Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.camera import Camera
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import IMAGE_SUFFIXES, Frame, pictures_in, read_image
from onboard_common.images.image_messages import decode_message
from onboard_common.images.video import VIDEO_SUFFIXES, read_video
from onboard_common.messages import stamp_of
from onboard_common.progress import note

MAX_DROP_NOTES = 20


@dataclass(frozen=True)
class Shot:
    """A frame, and where and when it was taken. Still pictures have no times."""

    name: str  # a file's path; in a video or bag, followed by #index or #topic@stamp
    frame: Frame
    stamp: int | None = None  # nanoseconds, by the camera's clock
    camera: Camera | None = None
    frame_id: str = ""
    recorded_at: int | None = None  # nanoseconds, by the recorder's clock
    elapsed: float | None = None  # seconds since the bag's first message or the video's start


class DropCounter:
    """Broken frames are named, counted and passed over."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, cause: object, count: int = 1) -> None:
        if self.count < MAX_DROP_NOTES:
            note(f"dropped {cause}")
        self.count += count


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


def is_recording(path: Path) -> bool:
    """Whether its frames have times."""
    return is_video(path) or is_bag(path)


def is_file_tree(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def read_shots(
    path: Path, drops: DropCounter, topic: str | None = None, encoding: str = ""
) -> Iterator[Shot]:
    """One camera's frames. `topic` and `encoding` are for bags."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_bag(path):
        with closing(Bag(path)) as bag:
            yield from _camera_shots(bag, bag.image_topic(topic), drops, encoding)
    elif is_file_tree(path):
        depth = BitDepth(one_camera=False)
        for picture in pictures_in(FileTree(path)):
            try:
                yield Shot(str(picture), picture.read(depth))
            except BadFrameError as error:
                drops.add(error)
    elif is_video(path):
        for index, (stamp, frame) in enumerate(read_video(path)):
            yield Shot(f"{path}#{index}", frame, stamp, recorded_at=stamp, elapsed=stamp / 1e9)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        yield Shot(str(path), read_image(path))
    else:
        raise InputError(f"{path}: not an image, a video, a folder, a zip file or a bag")


def _camera_shots(bag: Bag, topic: str, drops: DropCounter, encoding: str) -> Iterator[Shot]:
    camera = None

    def calibrate(info: Any) -> None:
        nonlocal camera
        camera = Camera.from_info(info)

    info_topic = bag.camera_info_topic(topic)
    listeners = {info_topic: calibrate} if info_topic else {}
    for _, shot in bag_shots(bag, [topic], listeners, drops, encoding):
        yield replace(shot, camera=camera)


def bag_shots(
    bag: Bag,
    topics: Sequence[str],
    listeners: Mapping[str, Callable[[Any], None]],
    drops: DropCounter,
    encoding: str = "",
) -> Iterator[tuple[int, Shot]]:
    """The frames of `topics` in the order of recording, each with its topic's index.

    The messages of other topics, such as CameraInfo, go to their `listeners` as they pass.
    """
    depth = BitDepth()
    for recorded in bag.read({*topics, *listeners}):
        elapsed = (recorded.time - bag.start_time) / 1e9
        try:
            message = recorded.message()
            if recorded.topic in listeners:
                listeners[recorded.topic](message)
                continue
            frame, stamp = decode_message(message, encoding, depth), stamp_of(message)
        except BadFrameError as error:
            drops.add(f"{recorded.topic} at {elapsed:.3f} s: {error}")
            continue
        name = f"{bag.path}#{recorded.topic}@{stamp}"
        shot = Shot(name, frame, stamp, None, message.header.frame_id, recorded.time, elapsed)
        yield topics.index(recorded.topic), shot
