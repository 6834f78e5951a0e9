"""Frames from a picture, a folder, a video or a bag."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from onboard_common.bags.reader import Bag, Recorded, is_bag, stamp_of
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.camera import Camera
from onboard_common.images.frames import (
    IMAGE_SUFFIXES,
    Frame,
    check_size,
    decode_message,
    find_images,
    read_image,
)
from onboard_common.progress import note

VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".webm")
MAX_DROP_NOTES = 20


@dataclass(frozen=True)
class Shot:
    name: str  # a file's path; in a video or bag, followed by #index or #topic@stamp
    frame: Frame
    stamp: int | None = None  # nanoseconds; pictures have none
    camera: Camera | None = None
    frame_id: str = ""
    recorded_at: int | None = None  # nanoseconds, by the clock of the bag's recorder


class DropCounter:
    """Broken frames are named, counted and passed over."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, cause: object, count: int = 1) -> None:
        if self.count < MAX_DROP_NOTES:
            note(f"dropped {cause}")
        self.count += count


def read_shots(
    path: Path, drops: DropCounter, topic: str | None = None, encoding: str = ""
) -> Iterator[Shot]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_bag(path):
        return _bag_shots(path, drops, topic, encoding)
    if path.is_dir():
        return _folder_shots(path, drops)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _video_shots(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return iter([Shot(str(path), read_image(path))])
    raise InputError(f"{path}: not an image, a video, a folder or a ROS 2 bag")


def _folder_shots(folder: Path, drops: DropCounter) -> Iterator[Shot]:
    for path in find_images(folder):
        try:
            yield Shot(str(path), read_image(path))
        except BadFrameError as error:
            drops.add(error)


def _video_shots(path: Path) -> Iterator[Shot]:
    video = cv2.VideoCapture(str(path.absolute()))
    try:
        if not video.isOpened():
            raise InputError(f"{path}: not a readable video")
        check_size(
            int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        rate = video.get(cv2.CAP_PROP_FPS) or 30
        for index in itertools.count():
            found, pixels = video.read()
            if not found:
                return
            yield Shot(f"{path}#{index}", Frame(pixels), round(index * 1e9 / rate))
    finally:
        video.release()


def recorded_shot(
    bag: Bag, recorded: Recorded, encoding: str, camera: Camera | None = None
) -> Shot:
    try:
        message = recorded.message()
        frame, stamp = decode_message(message, encoding), stamp_of(message)
    except BadFrameError as error:
        raise BadFrameError(f"{recorded.topic} at {recorded.time / 1e9:.3f} s: {error}") from None
    name = f"{bag.path}#{recorded.topic}@{stamp}"
    return Shot(name, frame, stamp, camera, message.header.frame_id, recorded.time)


def _bag_shots(path: Path, drops: DropCounter, wanted: str | None, encoding: str) -> Iterator[Shot]:
    with closing(Bag(path)) as bag:
        topic = bag.image_topic(wanted)
        camera = None
        for recorded in bag.read({topic, bag.camera_info_topic(topic) or topic}):
            try:
                if recorded.topic == topic:
                    yield recorded_shot(bag, recorded, encoding, camera)
                else:
                    camera = Camera.from_info(recorded.message())
            except BadFrameError as error:
                drops.add(error)
