"""A ROS 1 bag, whole or cut short. rosbags' own Reader needs the index at the file's end."""

import bz2
import io
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import lz4.frame
from rosbags.rosbag1.reader import Header, ReaderError, RecordType

from onboard_common.bags.formats.records import (
    MAX_RECORD_BYTES,
    DamageError,
    RawMessage,
    Topic,
    in_time_order,
    take,
    take_numbers,
)

MAGIC = b"#ROSBAG V2.0\n"


def _next_record(stream: Any) -> tuple[int, Header, int]:
    """Its kind, its fields, and the size of the content that follows."""
    (length,) = take_numbers(stream, "<I")
    try:
        header = Header.read(io.BytesIO(struct.pack("<I", length) + take(stream, length)))
        return header.get_uint8("op"), header, take_numbers(stream, "<I")[0]
    except ReaderError:
        raise DamageError("cut short") from None


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._chunks: list[list[int]] = []  # the earliest time, and where it starts
        self._connections: dict[int, str] = {}
        self.topics: dict[str, Topic] = {}
        self.end_time = 0
        self._cut = False
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise DamageError("not a ROS 1 bag of version 2")
            try:
                self._survey(file)
            except DamageError:
                self._cut = True
                for _, start in self._chunks:
                    with suppress(DamageError):
                        list(self._read_chunk(file, start, ()))
        if self._cut and not self.topics:
            raise DamageError("cut short")

    def _survey(self, file: Any) -> None:
        _, header, size = _next_record(file)
        file.seek(size, io.SEEK_CUR)
        length, index_start = self._path.stat().st_size, header.get_uint64("index_pos")
        while (start := file.tell()) < length:
            kind, fields, size = _next_record(file)
            if kind == RecordType.CHUNK:
                self._chunks.append([0, start])
                file.seek(size, io.SEEK_CUR)
            elif kind == RecordType.IDXDATA and self._chunks:
                entries = struct.iter_unpack("<III", take(file, size))
                times = [seconds * 10**9 + rest for seconds, rest, _ in entries]
                self._chunks[-1][0] = min([*times, self._chunks[-1][0] or 2**63])
                self.end_time = max([*times, self.end_time])
            else:
                self._note(kind, fields, take(file, size))
        is_described = len(self._connections) >= header.get_uint32("conn_count")
        if not (0 < index_start <= start == length and is_described):
            raise DamageError("cut short")

    def _note(self, kind: int, header: Header, content: bytes) -> None:
        if kind == RecordType.CONNECTION:
            fields = Header.read(io.BytesIO(struct.pack("<I", len(content)) + content))
            topic = self._connections[header.get_uint32("conn")] = header.get_string("topic")
            qos = "- durability: transient_local" * (fields.get("latching") == b"1")
            type_name = fields.get_string("type").replace("/", "/msg/")
            self.topics[topic] = Topic(type_name, qos=qos, is_ros1=True)

    def _read_chunk(self, file: Any, start: int, topics: Collection[str]) -> Iterator[RawMessage]:
        file.seek(start)
        _, header, size = _next_record(file)
        # The chunk that was open when the recorder died still gives its sizes as 0.
        stream: Any = io.BytesIO(file.read(min(size or MAX_RECORD_BYTES, MAX_RECORD_BYTES)))
        if header["compression"] != b"none":
            stream = (bz2 if header["compression"] == b"bz2" else lz4.frame).open(stream)
        while not size or stream.tell() < header.get_uint32("size"):
            kind, fields, length = _next_record(stream)
            self._note(kind, fields, content := take(stream, length))
            topic = kind == RecordType.MSGDATA and self._connections.get(fields.get_uint32("conn"))
            if topic and topic in topics:
                yield topic, fields.get_time("time"), content

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        with self._path.open("rb") as file:
            yield from in_time_order(
                (time, self._read_chunk(file, start, topics))
                for time, start in sorted(self._chunks)
            )
        if self._cut:
            raise DamageError("cut short")
