"""Read ROS 2 bags without ROS."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from onboard_common.bags.storage import METADATA_NAME, StorageFile, is_storage_file, storage_files
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.camera import info_topic_beside
from onboard_common.progress import warn

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"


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


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA_NAME).exists() or any(map(is_storage_file, path.iterdir()))
    return is_storage_file(path)


class Bag:
    """A bag folder, with or without its metadata, or one bare mcap or sqlite3 file.

    What lies before a cut is read, and `report` is told of the cut.
    """

    def __init__(self, path: Path, report: Callable[[str], None] = warn) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not is_bag(path):
            raise InputError(f"{path}: not a ROS 2 bag")
        self.path = path
        self._files, unreadable = [], []
        with ExitStack() as stack:
            for part in storage_files(path) if path.is_dir() else [path]:
                try:
                    self._files.append(StorageFile(part, stack, report))
                except InputError as error:
                    unreadable.append(str(error))
            if not self._files:
                raise InputError(unreadable[0] if unreadable else f"{path}: the bag has no files")
            self._stack = stack.pop_all()
        for problem in unreadable:
            report(problem)
        self.types = {topic: kind for file in self._files for topic, kind in file.types.items()}

    @property
    def start_time(self) -> int:
        """When the first message was recorded, in nanoseconds."""
        return next((recorded.time for recorded in self.read(self.types)), 0)

    def close(self) -> None:
        self._stack.close()

    def read(self, topics: Collection[str]) -> Iterator[Recorded]:
        for file in self._files:
            for topic, time, data in file.rows(topics):
                yield Recorded(topic, file.types[topic], time, data)

    @property
    def image_topics(self) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in IMAGE_TYPES)

    def image_topic(self, wanted: str | None, option: str = "--topic", side: str = "") -> str:
        """The named image topic, else the only one (that has `side` in its name)."""
        topics = self.image_topics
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

    def side_info_topic(self, side: str) -> str | None:
        """The only CameraInfo with `side` in its name, for half of a side-by-side image."""
        found = [
            topic
            for topic, kind in self.types.items()
            if kind == CAMERA_INFO_TYPE and side in topic.lower()
        ]
        return found[0] if len(found) == 1 else None

    def camera_info_topic(self, image_topic: str) -> str | None:
        topic = info_topic_beside(image_topic)
        return topic if self.types.get(topic) == CAMERA_INFO_TYPE else None
