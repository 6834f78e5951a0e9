"""A bag's mcap file: chunked or not, indexed or not, in any order, whole or cut short.

The libraries' readers need the index at the file's end, or else hold the whole file in memory.
"""

import io
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import lz4.frame
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Schema

from onboard_common.bags.formats.records import (
    MAX_RECORD_BYTES,
    DamageError,
    RawMessage,
    Topic,
    in_time_order,
    take,
    take_numbers,
    zstd,
)

MAGIC = b"\x89MCAP0\r\n"
BLOCK_BYTES = 2**20  # messages outside chunks are read in runs of this size
_MESSAGE_HEAD = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_CHUNK_HEAD = "<QQQII"  # first and last time, unpacked size, checksum, length of the codec's name

Record = tuple[int, bytes]  # opcode, content


def parse(kind: Any, content: bytes, *rest: int) -> Any:
    """A record as one of the mcap library's classes."""
    try:
        return kind.read(ReadDataStream(io.BytesIO(content)), *rest)
    except (McapError, struct.error, UnicodeDecodeError):
        raise DamageError("a record is damaged") from None


def _chunk_records(file: IO[bytes]) -> Iterator[Record]:
    """Unpacked as it is read, so that a cut chunk still gives its beginning."""
    _, _, left, checksum, name_length = take_numbers(file, _CHUNK_HEAD)
    compression, (size,) = take(file, name_length), take_numbers(file, "<Q")
    stream: Any = file
    if compression:
        packed = io.BytesIO(file.read(min(size, MAX_RECORD_BYTES)))
        stream = (lz4.frame if compression == b"lz4" else zstd).open(packed)
    # Records are held back until the checksum is known, unless the chunk is too large for that.
    held: list[Record] = []
    found = 0
    try:
        while left > 0:
            head = take(stream, 9)
            kind, size = struct.unpack("<BQ", head)
            if not kind:  # a power cut can leave zeros
                raise DamageError("cut short")
            held.append((kind, take(stream, size)))
            found = checksum and zlib.crc32(held[-1][1], zlib.crc32(head, found))
            if not checksum or left > 16 * BLOCK_BYTES:
                yield held.pop()
            left -= 9 + size
    except DamageError:
        yield from held
        raise
    if found != checksum:
        raise DamageError("a chunk is damaged")
    yield from held


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._blocks: list[list[int]] = []  # the earliest time, and where it starts and ends
        self.schemas: dict[int, Schema] = {}
        self.channels: dict[int, Channel] = {}
        self.is_compressed = False
        self.end_time = 0
        self._cut: str | None = None
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise DamageError("not an mcap file")
            try:
                is_summarised = self._survey(file)
            except DamageError as error:
                is_summarised, self._cut = False, str(error)
            for _, start, end in [] if is_summarised else self._blocks:
                with suppress(DamageError):
                    for record in self._records(file, start, end):
                        self._note(*record)
        if self._cut and not self.channels:
            raise DamageError(self._cut)
        self.topics = {each.topic: self.describe(each) for each in self.channels.values()}

    def describe(self, channel: Channel) -> Topic:
        schema = self.schemas.get(channel.schema_id) or Schema(0, b"", "", "")
        return Topic(
            schema.name.replace("/", "/msg/") if schema.name.count("/") == 1 else schema.name,
            schema.data.decode("utf-8", "replace") if schema.encoding == "ros2msg" else "",
            channel.metadata.get("offered_qos_profiles", ""),
            channel.message_encoding == "ros1",
        )

    def _note(self, kind: int, content: bytes) -> None:
        if kind in (Opcode.SCHEMA, Opcode.CHANNEL):
            record = parse(Schema if kind == Opcode.SCHEMA else Channel, content)
            (self.schemas if kind == Opcode.SCHEMA else self.channels)[record.id] = record

    def _survey(self, file: IO[bytes]) -> bool:
        """Find the blocks without reading them. Returns whether every topic was described."""
        is_summarised, loose = False, None
        length = self._path.stat().st_size
        while True:
            start = file.tell()
            kind, size = take_numbers(file, "<BQ")
            end = start + 9 + size
            if kind == Opcode.CHUNK:
                time, last, *_, name_length = take_numbers(file, _CHUNK_HEAD)
                self.end_time = max(self.end_time, last)
                self._blocks.append([time, start, end])
                self.is_compressed |= name_length > 0
                is_summarised, loose = False, None
            elif kind == Opcode.MESSAGE:
                time = take_numbers(file, _MESSAGE_HEAD.format)[2]
                self.end_time = max(self.end_time, time)
                if loose is None or start - loose[1] > BLOCK_BYTES:
                    self._blocks.append(loose := [time, start, end])
                loose[0], loose[2] = min(loose[0], time), end
            elif kind in (Opcode.SCHEMA, Opcode.CHANNEL):
                self._note(kind, take(file, size))
                is_summarised = True
            if not kind or end > length:
                raise DamageError("cut short")
            if kind == Opcode.FOOTER:
                schemas = {each.schema_id for each in self.channels.values()} - {0}
                return is_summarised and bool(schemas) and schemas <= self.schemas.keys()
            file.seek(end)

    def _records(self, file: IO[bytes], start: int, end: int) -> Iterator[Record]:
        while start < end:
            file.seek(start)
            kind, size = take_numbers(file, "<BQ")
            if kind in (0, Opcode.DATA_END):
                return
            yield from _chunk_records(file) if kind == Opcode.CHUNK else [(kind, take(file, size))]
            start += 9 + size

    def records(self) -> Iterator[Record]:
        """All that was recorded, as stored but out of its chunks.

        A damaged chunk costs no other record: the first DamageError is raised at the end.
        """
        damage = None
        with self._path.open("rb") as file:
            start, length = len(MAGIC), self._path.stat().st_size
            while start < length - len(MAGIC):
                file.seek(start)
                kind, size = take_numbers(file, "<BQ")
                if kind in (0, Opcode.FOOTER):
                    break
                try:
                    yield from self._records(file, start, start + 1)
                except DamageError as error:
                    damage = damage or str(error)
                start += 9 + size
        if damage := damage or self._cut:
            raise DamageError(damage)

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        wanted = {key: each.topic for key, each in self.channels.items() if each.topic in topics}

        def block_messages(start: int, end: int) -> Iterator[RawMessage]:
            for kind, content in self._records(file, start, end):
                if kind == Opcode.MESSAGE and len(content) >= _MESSAGE_HEAD.size:
                    channel, _, time, _ = _MESSAGE_HEAD.unpack_from(content)
                    if channel in wanted:
                        yield wanted[channel], time, content[_MESSAGE_HEAD.size :]

        with self._path.open("rb") as file:
            blocks = sorted(self._blocks) if wanted else []
            yield from in_time_order((time, block_messages(*span)) for time, *span in blocks)
        if self._cut:
            raise DamageError(self._cut)
