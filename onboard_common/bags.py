"""Read ROS 2 bags without ROS."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Reader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from onboard_common.errors import BadFrameError, InputError

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
STORAGE_SUFFIXES = (".mcap", ".db3")


@cache
def standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def stamp_of(message: Any) -> int:
    """A message's header stamp in nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


@dataclass(frozen=True)
class Recorded:
    topic: str
    type_name: str
    time: int  # nanoseconds, when it was recorded
    data: bytes

    def message(self) -> Any:
        try:
            return standard_types().deserialize_cdr(self.data, self.type_name)
        except (SerdeError, ValueError) as error:
            raise BadFrameError(f"damaged message: {error}") from None


def _storage_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix in STORAGE_SUFFIXES]
    return sorted(files, key=lambda path: (len(path.name), path.name))  # _10 comes after _9


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() or bool(_storage_files(path))
    return path.suffix in STORAGE_SUFFIXES


class Bag:
    """A bag folder, with or without its metadata, or one bare mcap or sqlite3 file."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not is_bag(path):
            raise InputError(f"{path}: not a ROS 2 bag")
        self.path = path
        loose = path.is_dir() and not (path / "metadata.yaml").exists()
        with ExitStack() as stack:
            try:
                parts = _storage_files(path) if loose else [path]
                self._readers = [stack.enter_context(Reader(part)) for part in parts]
            except Exception as error:  # each storage and compression library has its own
                raise InputError(f"{path}: cannot read the bag: {_one_line(error)}") from None
            self._stack = stack.pop_all()
        self.types = {c.topic: c.msgtype for reader in self._readers for c in reader.connections}

    @property
    def start_time(self) -> int:
        """When the first message was recorded, in nanoseconds."""
        return min(reader.start_time for reader in self._readers)

    def close(self) -> None:
        self._stack.close()

    def read(self, topics: Collection[str]) -> Iterator[Recorded]:
        for reader in self._readers:
            connections = [c for c in reader.connections if c.topic in topics]
            try:
                for connection, time, data in reader.messages(connections) if connections else ():
                    yield Recorded(connection.topic, connection.msgtype, time, bytes(data))
            except Exception as error:
                raise InputError(f"{self.path}: the bag is damaged: {_one_line(error)}") from None

    def image_topic(self, wanted: str | None, option: str = "--topic", side: str = "") -> str:
        """The named image topic, else the only one (that has `side` in its name)."""
        topics = sorted(topic for topic, kind in self.types.items() if kind in IMAGE_TYPES)
        if not topics:
            raise InputError(f"{self.path}: the bag has no image topic")
        if wanted:
            found = [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]
        else:
            found = [topic for topic in topics if side in topic.lower()]
        if len(found) != 1:
            problem = f"no image topic {wanted}; " if wanted else ""
            raise InputError(f"{self.path}: {problem}set {option} to one of: {', '.join(topics)}")
        return found[0]

    def camera_info_topic(self, image_topic: str) -> str | None:
        """The CameraInfo beside an image topic, by image_transport's convention."""
        topic = re.sub(r"[^/]+(/compressed)?$", "camera_info", image_topic, count=1)
        return topic if self.types.get(topic) == CAMERA_INFO_TYPE else None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
