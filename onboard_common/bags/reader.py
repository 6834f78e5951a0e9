"""Read a bag without ROS, and find its cameras' topics."""

import heapq
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError

from onboard_common.bags.formats.records import standard_types
from onboard_common.bags.formats.storage import (
    METADATA_NAME,
    StorageFile,
    is_storage_file,
    storage_files,
)
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.camera_topics import info_topic_beside
from onboard_common.images.frames import find_images
from onboard_common.progress import warn

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"


@dataclass(frozen=True)
class Recorded:
    """One message of a bag, still serialised."""

    topic: str
    type_name: str
    time: int  # nanoseconds, when it was recorded
    data: bytes
    is_ros1: bool = False

    def cdr(self) -> bytes:
        """Return the message in CDR, the serialisation of ROS 2. It may raise BadFrameError."""
        if not self.is_ros1:
            return self.data
        try:
            return bytes(standard_types().ros1_to_cdr(self.data, self.type_name))
        except (SerdeError, KeyError):
            raise BadFrameError(f"a ROS 1 message that is no {self.type_name} of ROS 2") from None

    def message(self) -> Any:
        """Deserialise a message of a standard type, or raise BadFrameError."""
        try:
            return standard_types().deserialize_cdr(self.cdr(), self.type_name)
        except (SerdeError, ValueError) as error:
            raise BadFrameError(f"damaged message: {error}") from None


def ignore_damage(_: str) -> None:
    """Pass this as a Bag's `report` if another reader of the same bag already warns the user."""


def is_bag(path: Path) -> bool:
    """Return whether the path should be read as a bag.

    A folder that holds both pictures and a bag counts as a bag only if that bag has images. So a
    folder of pictures stays one after a bag of results was saved in it.
    """
    if not _has_storage(path):
        return False
    if not find_images(path):
        return True
    try:
        with closing(Bag(path, ignore_damage)) as bag:
            return bool(bag.image_topics)
    except InputError:
        return False


def _has_storage(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA_NAME).exists() or any(map(is_storage_file, path.iterdir()))
    return is_storage_file(path)


class Bag:
    """An open bag: a folder, with or without its metadata, or one mcap, sqlite3 or ROS 1 file.

    A damaged bag is read as far as possible, and `report` is called with a description of the
    damage. InputError is raised only if no file can be opened. Call `close` when done.

    Attributes:
        topics: Each topic's description, by its name.
        types: Each topic's message type, by its name.
    """

    def __init__(self, path: Path, report: Callable[[str], None] = warn) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not _has_storage(path):
            raise InputError(f"{path}: not a bag")
        self.path = path
        self.files, unreadable = [], []
        with ExitStack() as stack:
            for part in storage_files(path) if path.is_dir() else [path]:
                try:
                    self.files.append(StorageFile(part, stack, report))
                except InputError as error:
                    unreadable.append(str(error))
            if not self.files:
                raise InputError(unreadable[0] if unreadable else f"{path}: the bag has no files")
            self._stack = stack.pop_all()
        for problem in unreadable:
            report(problem)
        self.topics = {name: topic for file in self.files for name, topic in file.topics.items()}
        self.types = {name: topic.type_name for name, topic in self.topics.items()}

    @cached_property
    def start_time(self) -> int:
        """When the first message was recorded, in nanoseconds."""
        times = (each.start_time for each in self.files)
        return min((time for time in times if time is not None), default=0)

    @cached_property
    def length(self) -> float | None:
        """The seconds from the first message to the last, or None if the files do not say."""
        end_time = max(each.storage.end_time for each in self.files)
        return (end_time - self.start_time) / 1e9 if end_time > self.start_time else None

    def close(self) -> None:
        self._stack.close()

    def read(self, topics: Collection[str]) -> Iterator[Recorded]:
        """Yield the messages of these topics from all files, in the order of recording."""

        def timed(file: StorageFile) -> Iterator[tuple[int, Recorded | None]]:
            # The merge asks every file for its first item at once. With this placeholder, a file
            # is not read until its turn comes.
            yield file.start_time or 0, None
            for name, time, data in file.messages(topics):
                topic = file.topics[name]
                yield time, Recorded(name, topic.type_name, time, data, topic.is_ros1)

        merged = heapq.merge(*map(timed, self.files), key=lambda each: each[0])
        return (recorded for _, recorded in merged if recorded)

    def topics_of(self, *type_names: str) -> list[str]:
        """Return the sorted names of the topics that have one of these message types."""
        return sorted(topic for topic, kind in self.types.items() if kind in type_names)

    @property
    def image_topics(self) -> list[str]:
        return self.topics_of(*IMAGE_TYPES)

    def image_topic(self, wanted: str | None, option: str = "--topic", pattern: str = "") -> str:
        """Return the image topic `wanted`, or else the only one whose name matches `pattern`.

        Otherwise raise an InputError that lists the topics and tells the user to set `option`.
        """
        topics = self.image_topics
        if not topics:
            kinds = ", ".join(sorted(set(self.types.values()))) or "nothing"
            raise InputError(f"{self.path}: the bag has no image topic; it holds {kinds}")
        if wanted:
            found = [topic for topic in topics if topic.lstrip("/") == wanted.lstrip("/")]
        else:
            found = [topic for topic in topics if re.search(pattern, topic.lower())]
        if len(found) != 1:
            problem = f"no image topic {wanted}; " if wanted else ""
            raise InputError(f"{self.path}: {problem}set {option} to one of: {', '.join(topics)}")
        return found[0]

    def side_by_side_info_topics(self, image_topic: str) -> list[str | None]:
        """Return the left and the right CameraInfo topic for an image that holds both views.

        They are found by the words `left` and `right`. Failing that, the left one is the topic
        beside the image.
        """

        def only_topic_with(word: str) -> str | None:
            found = [topic for topic in self.topics_of(CAMERA_INFO_TYPE) if word in topic.lower()]
            return found[0] if len(found) == 1 else None

        left = only_topic_with("left") or self.camera_info_topic(image_topic)
        return [left, only_topic_with("right")]

    def camera_info_topic(self, image_topic: str) -> str | None:
        """Return an image topic's CameraInfo topic, or None.

        It normally lies beside the image. One namespace higher also counts, unless another image
        topic lies beside that one.
        """
        beside, infos = info_topic_beside(image_topic), self.topics_of(CAMERA_INFO_TYPE)
        if beside in infos:
            return beside
        above = info_topic_beside(posixpath.dirname(beside))
        is_taken = above in map(info_topic_beside, self.image_topics)
        return above if above in infos and not is_taken else None

    def first_message(self, topic: str) -> Any:
        """Return the topic's first undamaged message, deserialised, or None."""
        for recorded in self.read([topic]):
            with suppress(BadFrameError):
                return recorded.message()
        return None
