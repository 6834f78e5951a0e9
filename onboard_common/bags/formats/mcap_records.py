"""Read single records of an mcap file, and find the next one after damage.

An mcap file is a sequence of records. Each has a header, with an opcode and a length, and then its
content. A chunk is a record whose content is more records, which may be compressed. The layouts are
in the format's specification at mcap.dev/spec.
"""

import io
import re
import struct
import zlib
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

import lz4.frame
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from onboard_common.bags.formats.records import (
    CUT_SHORT,
    MAX_RECORD_BYTES,
    DamageError,
    read_exactly,
    read_numbers,
    zstd,
)

RECORD_HEADER = struct.Struct("<BQ")  # the opcode, and the length of the content
MESSAGE_HEADER = struct.Struct("<HIQQ")  # the channel, sequence number, log time and publish time
MAX_UNCHECKED_BYTES = 16 * 2**20  # of a chunk, that are held back until its checksum is known

_SEARCH_WINDOW = 2**20  # bytes
# These match the opcode of a chunk or a message, followed by a length under 4 GB.
_CHUNK_START = re.compile(rb"\x06(?=.{4}\0{4})", re.DOTALL)
_CHUNK_OR_MESSAGE_START = re.compile(rb"[\x05\x06](?=.{4}\0{4})", re.DOTALL)

Record = tuple[int, bytes]  # the opcode and the content


class ChunkHeader(NamedTuple):
    """The fields that precede a chunk's records."""

    start_time: int  # nanoseconds
    end_time: int  # nanoseconds
    unpacked_size: int
    checksum: int  # the CRC-32 of the unpacked records, or 0 if there is none
    compression: bytes  # b"zstd", b"lz4" or empty
    packed_size: int


def read_record_header(file: IO[bytes], start: int) -> tuple[int, int]:
    """Return the opcode and the content's length of the record at the byte offset `start`."""
    file.seek(start)
    opcode, size = read_numbers(file, RECORD_HEADER.format)
    return opcode, size


def read_chunk_header(file: IO[bytes]) -> ChunkHeader:
    start_time, end_time, size, checksum, name_length = read_numbers(file, "<QQQII")
    compression = read_exactly(file, name_length)
    return ChunkHeader(start_time, end_time, size, checksum, compression, *read_numbers(file, "<Q"))


def parse_record(kind: Any, content: bytes, *arguments: int) -> Any:
    """Turn a record's content into an object of `kind`, a class from `mcap.records`."""
    try:
        return kind.read(ReadDataStream(io.BytesIO(content)), *arguments)
    except (McapError, struct.error, UnicodeDecodeError):
        raise DamageError("a record is damaged") from None


def read_chunk(file: IO[bytes]) -> Iterator[Record]:
    """Yield the records of the chunk whose content begins at the file's position.

    A chunk that is cut short still gives its beginning. One with a wrong checksum gives nothing,
    unless it is too large to be held back. Both then raise DamageError.
    """
    header = read_chunk_header(file)
    stream: Any = file
    if header.compression:
        packed = io.BytesIO(file.read(min(header.packed_size, MAX_RECORD_BYTES)))
        stream = (lz4.frame if header.compression == b"lz4" else zstd).open(packed)
    unchecked: list[Record] = []
    bytes_left, checksum = header.unpacked_size, 0
    try:
        while bytes_left > 0:
            record_header = read_exactly(stream, RECORD_HEADER.size)
            opcode, size = RECORD_HEADER.unpack(record_header)
            if not opcode:  # a power cut can leave zeros
                raise DamageError(CUT_SHORT)
            content = read_exactly(stream, size)
            if header.checksum:
                checksum = zlib.crc32(content, zlib.crc32(record_header, checksum))
            if header.checksum and bytes_left <= MAX_UNCHECKED_BYTES:
                unchecked.append((opcode, content))
            else:
                yield opcode, content
            bytes_left -= RECORD_HEADER.size + size
    except DamageError:
        yield from unchecked
        raise
    if checksum != header.checksum:
        raise DamageError("a chunk is damaged")
    yield from unchecked


def find_next_record(file: IO[bytes], start: int, channels: Container[int] = ()) -> int | None:
    """Search from the byte offset `start` for a sound chunk, or a message on one of `channels`.

    Return its offset, or None. A damaged length hides where the next record begins, and mcap has
    no marker between records, so we go by what a record looks like.
    """
    pattern = _CHUNK_OR_MESSAGE_START if channels else _CHUNK_START
    for window_start in range(start, file.seek(0, io.SEEK_END), _SEARCH_WINDOW):
        file.seek(window_start)
        window = file.read(_SEARCH_WINDOW + RECORD_HEADER.size - 1)
        for match in pattern.finditer(window):
            candidate = window_start + match.start()
            with suppress(DamageError):
                if _is_chunk(file, candidate) or _are_two_messages(file, candidate, channels):
                    return candidate
    return None


def _is_chunk(file: IO[bytes], start: int) -> bool:
    """Return whether a chunk begins here, whose inner sizes add up to its record's length."""
    opcode, size = read_record_header(file, start)
    if opcode != Opcode.CHUNK:
        return False
    content_start = file.tell()
    *_, name_length = read_numbers(file, "<QQQII")
    if name_length > len("zstd") or file.read(name_length) not in (b"", b"lz4", b"zstd"):
        return False
    (packed_size,) = read_numbers(file, "<Q")
    return packed_size > 0 and file.tell() - content_start + packed_size == size


def _are_two_messages(file: IO[bytes], start: int, channels: Container[int]) -> bool:
    """Return whether two messages follow each other here. An image's pixels could mimic one."""
    for _ in range(2):
        opcode, size = read_record_header(file, start)
        if opcode != Opcode.MESSAGE or not MESSAGE_HEADER.size <= size <= MAX_RECORD_BYTES:
            return False
        if read_numbers(file, MESSAGE_HEADER.format)[0] not in channels:
            return False
        start += RECORD_HEADER.size + size
    return True
