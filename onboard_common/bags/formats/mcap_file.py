"""Read an mcap file in time order, whether it is chunked, indexed, sorted and whole or not.

The mcap library's own readers do not suffice. Its seeking reader needs the index at the end of the
file, which a power cut loses. Its stream reader needs no index, but it cannot sort in bounded
memory, loses all of a chunk that is cut, and stops at the first damaged chunk.

So we first walk over the record headers to list the blocks of messages, and then read those blocks
in the order of their times.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mcap.opcode import Opcode
from mcap.records import Channel, Schema

from onboard_common.bags.formats.mcap_records import (
    MESSAGE_HEADER,
    RECORD_HEADER,
    Record,
    find_next_record,
    parse_record,
    read_chunk,
    read_record_header,
)
from onboard_common.bags.formats.records import (
    CUT_SHORT,
    DamageError,
    RawMessage,
    Topic,
    read_exactly,
    read_numbers,
)
from onboard_common.bags.formats.time_order import in_time_order

MAGIC = b"\x89MCAP0\r\n"
BLOCK_BYTES = 2**20  # messages outside chunks are grouped into blocks of about this size
DAMAGED_HEADER = "a record's header is damaged"


@dataclass
class _Block:
    """A part of the file that holds messages: one chunk, or a run of records outside chunks."""

    start_time: int  # of its earliest message, in nanoseconds
    start: int  # byte offset
    end: int  # byte offset
    is_chunk: bool
    precedes_damage: bool = False


class McapFile:
    """One mcap file. It implements `Storage`.

    Attributes:
        schemas: The message types, by their ids.
        channels: The topics, by their ids. One topic may have several channels.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.schemas: dict[int, Schema] = {}
        self.channels: dict[int, Channel] = {}
        self.is_compressed = False
        self.end_time = 0
        self._blocks: list[_Block] = []  # in the order of the file
        self._extras: list[int] = []  # the byte offsets of attachments and metadata
        self._has_summary = False  # whether channels are listed after the last chunk
        self._damage: str | None = None
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise DamageError("not an mcap file")
            self._list_blocks(file)
            if not self._knows_every_channel():
                self._find_channels_in_chunks(file)
        if self._damage and not self.channels:
            raise DamageError(self._damage)
        self.topics = {each.topic: self.describe(each) for each in self.channels.values()}

    def describe(self, channel: Channel) -> Topic:
        """Return a channel's message type and QoS."""
        schema = self.schemas.get(channel.schema_id) or Schema(0, b"", "", "")
        is_ros1_name = schema.name.count("/") == 1
        return Topic(
            schema.name.replace("/", "/msg/") if is_ros1_name else schema.name,
            schema.data.decode("utf-8", "replace") if schema.encoding == "ros2msg" else "",
            channel.metadata.get("offered_qos_profiles", ""),
            channel.message_encoding == "ros1",
        )

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        wanted = {key: each.topic for key, each in self.channels.items() if each.topic in topics}
        for channel, time, content in self.message_records(wanted):
            yield wanted[channel], time, content[MESSAGE_HEADER.size :]

    def message_records(self, channels: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        """Yield the channel, the time and the whole record of these channels' messages, by time.

        If the file is damaged, yield all that can be read, and then raise DamageError.
        """

        def messages_in(block: _Block) -> Iterator[tuple[int, int, bytes]]:
            for opcode, content in _read_block(file, block):
                if opcode == Opcode.MESSAGE and len(content) >= MESSAGE_HEADER.size:
                    channel, _, time, _ = MESSAGE_HEADER.unpack_from(content)
                    if channel in channels:
                        yield channel, time, content

        blocks = sorted(self._blocks, key=lambda block: block.start_time) if channels else []
        with self._path.open("rb") as file:
            try:
                yield from in_time_order((each.start_time, messages_in(each)) for each in blocks)
            except DamageError:
                if self._damage != DAMAGED_HEADER:  # which would be the cause of this error
                    raise
        if self._damage:
            raise DamageError(self._damage)

    def attachments_and_metadata(self) -> Iterator[Record]:
        """Yield those records of these two kinds that are whole."""
        with self._path.open("rb") as file:
            for start in self._extras:
                with suppress(DamageError):
                    opcode, size = read_record_header(file, start)
                    yield opcode, read_exactly(file, size)

    def _list_blocks(self, file: IO[bytes]) -> None:
        """Walk from record to record up to the footer. After damage, search for the next one."""
        length = self._path.stat().st_size
        start: int | None = len(MAGIC)
        last_data = len(MAGIC)  # where the latest chunk or message begins
        while start is not None:
            try:
                opcode, size = read_record_header(file, start)
                end = start + RECORD_HEADER.size + size
                if opcode in (Opcode.CHUNK, Opcode.MESSAGE):
                    last_data = start
                self._list_record(file, opcode, start, end)
                if not opcode or end > length:  # a power cut can leave zeros
                    raise DamageError(CUT_SHORT)
                if opcode == Opcode.FOOTER:
                    _require_closing_magic(file, end)
                    return
                start = end
            except DamageError as error:
                # The fault may lie in an earlier length, so the search begins before this record.
                start = self._skip_damage(file, last_data + 1)
                self._damage = DAMAGED_HEADER if start else self._damage or str(error)
                last_data = start or last_data

    def _list_record(self, file: IO[bytes], opcode: int, start: int, end: int) -> None:
        """Note what the record from `start` to `end` holds. The file is at its content."""
        if opcode == Opcode.CHUNK:
            start_time, end_time, *_, compression_length = read_numbers(file, "<QQQII")
            self._blocks.append(_Block(start_time, start, end, is_chunk=True))
            self.end_time = max(self.end_time, end_time)
            self.is_compressed |= compression_length > 0
            self._has_summary = False
        elif opcode == Opcode.MESSAGE:
            _, _, time, _ = read_numbers(file, MESSAGE_HEADER.format)
            self._list_message(time, start, end)
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            self._add_definition(opcode, read_exactly(file, end - file.tell()))
            self._has_summary = True
        elif opcode in (Opcode.ATTACHMENT, Opcode.METADATA):
            self._extras.append(start)

    def _list_message(self, time: int, start: int, end: int) -> None:
        """Add a message that is outside any chunk to the last block, or begin a new block."""
        self.end_time = max(self.end_time, time)
        last = self._blocks[-1] if self._blocks else None
        is_open = last and not (last.is_chunk or last.precedes_damage)
        if last and is_open and start - last.start <= BLOCK_BYTES:
            last.start_time, last.end = min(last.start_time, time), end
        else:
            self._blocks.append(_Block(time, start, end, is_chunk=False))

    def _skip_damage(self, file: IO[bytes], start: int) -> int | None:
        """Return the offset of the first sound chunk or message from `start`, or None."""
        # The messages within an uncompressed chunk look like any others, and are already listed.
        has_chunks = any(block.is_chunk for block in self._blocks)
        found = find_next_record(file, start, () if has_chunks else self.channels)
        if found and self._blocks:
            last = self._blocks[-1]
            last.end, last.precedes_damage = min(last.end, found), True
        return found

    def _add_definition(self, opcode: int, content: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            schema = parse_record(Schema, content)
            self.schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = parse_record(Channel, content)
            self.channels[channel.id] = channel

    def _knows_every_channel(self) -> bool:
        """Return whether the walk met the optional summary, with all channels and their schemas."""
        needed = {each.schema_id for each in self.channels.values()} - {0}
        is_complete = bool(needed) and needed <= self.schemas.keys()
        return self._has_summary and is_complete and not self._damage

    def _find_channels_in_chunks(self, file: IO[bytes]) -> None:
        for block in self._blocks:
            if block.is_chunk:
                with suppress(DamageError):
                    for opcode, content in _read_block(file, block):
                        self._add_definition(opcode, content)


def _require_closing_magic(file: IO[bytes], footer_end: int) -> None:
    """Raise DamageError if the file goes on, since a damaged opcode can mimic the footer."""
    file.seek(footer_end)
    if not MAGIC.startswith(file.read(len(MAGIC))):
        raise DamageError("a record is damaged")


def _read_block(file: IO[bytes], block: _Block) -> Iterator[Record]:
    """Yield a block's records. Those of a chunk are unpacked."""
    start = block.start
    while start < block.end:
        opcode, size = read_record_header(file, start)
        if opcode == Opcode.CHUNK:
            yield from read_chunk(file)
            return
        start += RECORD_HEADER.size + size
        if start > block.end:
            raise DamageError(DAMAGED_HEADER)
        yield opcode, read_exactly(file, size)
