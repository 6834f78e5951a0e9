"""Read a ROS 1 bag, whole or cut short.

rosbags' own reader needs the index at the end of the file, which a power cut loses. The layout is
at wiki.ros.org/Bags/Format/2.0. Each record has a header of named fields, and then its content.
"""

import bz2
import io
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import lz4.frame
from rosbags.rosbag1.reader import Header, ReaderError, RecordType

from onboard_common.bags.formats.records import (
    CUT_SHORT,
    MAX_RECORD_BYTES,
    DamageError,
    RawMessage,
    Topic,
    read_exactly,
    read_numbers,
)
from onboard_common.bags.formats.time_order import in_time_order

MAGIC = b"#ROSBAG V2.0\n"
_INDEX_ENTRY = struct.Struct("<III")  # a message's seconds, nanoseconds and offset in its chunk


@dataclass
class _Chunk:
    start: int  # byte offset
    start_time: int | None = None  # of its earliest message, in nanoseconds, if an index gave it


class Ros1File:
    """One ROS 1 bag. It implements `Storage`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.topics: dict[str, Topic] = {}
        self.end_time = 0
        self._chunks: list[_Chunk] = []
        self._topic_names: dict[int, str] = {}  # by the id of their connection
        self._is_cut = False
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise DamageError("not a ROS 1 bag of version 2")
            try:
                self._list_chunks(file)
            except DamageError:
                self._is_cut = True
                self._find_topics_in_chunks(file)
        if self._is_cut and not self.topics:
            raise DamageError(CUT_SHORT)

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        chunks = sorted((each.start_time or 0, each.start) for each in self._chunks)
        with self._path.open("rb") as file:
            yield from in_time_order(
                (time, self._read_chunk(file, start, topics)) for time, start in chunks
            )
        if self._is_cut:
            raise DamageError(CUT_SHORT)

    def _list_chunks(self, file: IO[bytes]) -> None:
        """Walk over the records without reading the chunks. Raise DamageError at a cut."""
        _, bag_header, size = _read_record_header(file)
        file.seek(size, io.SEEK_CUR)
        length = self._path.stat().st_size
        while (start := file.tell()) < length:
            kind, header, size = _read_record_header(file)
            if kind == RecordType.CHUNK:
                self._chunks.append(_Chunk(start))
                file.seek(size, io.SEEK_CUR)
                continue
            content = read_exactly(file, size)
            if kind == RecordType.IDXDATA and self._chunks:
                self._add_index(self._chunks[-1], content)
            elif kind == RecordType.CONNECTION:
                self._add_connection(header, content)
        has_index = 0 < bag_header.get_uint64("index_pos") <= length
        has_all_topics = len(self._topic_names) >= bag_header.get_uint32("conn_count")
        if start != length or not (has_index and has_all_topics):
            raise DamageError(CUT_SHORT)

    def _add_index(self, chunk: _Chunk, content: bytes) -> None:
        """Take the messages' times from one of the index records that follow each chunk."""
        for seconds, nanoseconds, _ in _INDEX_ENTRY.iter_unpack(content):
            time = seconds * 10**9 + nanoseconds
            self.end_time = max(self.end_time, time)
            if chunk.start_time is None or time < chunk.start_time:
                chunk.start_time = time

    def _add_connection(self, header: Header, content: bytes) -> None:
        fields = _parse_fields(content)
        name = header.get_string("topic")
        self._topic_names[header.get_uint32("conn")] = name
        qos = "- durability: transient_local" if fields.get("latching") == b"1" else ""
        type_name = fields.get_string("type").replace("/", "/msg/")
        self.topics[name] = Topic(type_name, qos=qos, is_ros1=True)

    def _find_topics_in_chunks(self, file: IO[bytes]) -> None:
        """Read every chunk for its connections, since their list at the file's end is lost."""
        for chunk in self._chunks:
            with suppress(DamageError):
                list(self._read_chunk(file, chunk.start, topics=()))

    def _read_chunk(
        self, file: IO[bytes], start: int, topics: Collection[str]
    ) -> Iterator[RawMessage]:
        """Yield a chunk's messages on these topics, and note any connections that it defines."""
        file.seek(start)
        _, chunk_header, packed_size = _read_record_header(file)
        # The chunk that was being written when the recorder died still gives its sizes as 0.
        is_unfinished = packed_size == 0
        stream: Any = io.BytesIO(file.read(min(packed_size or MAX_RECORD_BYTES, MAX_RECORD_BYTES)))
        if (compression := chunk_header["compression"]) != b"none":
            stream = (bz2 if compression == b"bz2" else lz4.frame).open(stream)
        while is_unfinished or stream.tell() < chunk_header.get_uint32("size"):
            kind, header, size = _read_record_header(stream)
            content = read_exactly(stream, size)
            if kind == RecordType.CONNECTION:
                self._add_connection(header, content)
            elif kind == RecordType.MSGDATA:
                topic = self._topic_names.get(header.get_uint32("conn"))
                if topic and topic in topics:
                    yield topic, header.get_time("time"), content


def _read_record_header(stream: IO[bytes]) -> tuple[int, Header, int]:
    """Return the next record's kind, its header, and the size of the content that follows."""
    (length,) = read_numbers(stream, "<I")
    try:
        header = _parse_fields(read_exactly(stream, length))
        return header.get_uint8("op"), header, read_numbers(stream, "<I")[0]
    except ReaderError:
        raise DamageError(CUT_SHORT) from None


def _parse_fields(data: bytes) -> Header:
    return Header.read(io.BytesIO(struct.pack("<I", len(data)) + data))
