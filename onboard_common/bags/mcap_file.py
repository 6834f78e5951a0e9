"""A bag's mcap file, whole or cut short."""

import io
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import lz4.frame
from rosbags.rosbag2 import Reader

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_RECORD_BYTES = 256 * 2**20
MCAP_MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 3, 4, 5, 6, 15

Row = tuple[str, int, bytes]  # topic, nanoseconds, serialised message


class CutError(Exception):
    """The file ends, or stops making sense, here."""


def _take(stream: IO[bytes], size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise CutError(f"a record is past the limit of {MAX_RECORD_BYTES >> 20} MB")
    try:
        data = stream.read(size)
    except (EOFError, RuntimeError, zstd.ZstdError):  # lz4 raises RuntimeError
        data = b""
    if len(data) < size:
        raise CutError("cut short")
    return data


def _numbers(stream: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, _take(stream, struct.calcsize(layout)))


def _text(stream: IO[bytes]) -> str:
    return _take(stream, *_numbers(stream, "<I")).decode("utf-8", "replace")


def _chunk_records(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Unpacked as it is read, so that a cut chunk still gives its beginning."""
    left = _numbers(file, "<QQQI")[2]
    compression, (size,) = _text(file), _numbers(file, "<Q")
    stream: Any = io.BytesIO(file.read(min(size, MAX_RECORD_BYTES)))
    if compression:
        stream = (lz4.frame if compression == "lz4" else zstd).open(stream)
    while left > 0:
        kind, size = _numbers(stream, "<BQ")
        yield kind, _take(stream, size)
        left -= 9 + size


class CutMcap:
    """Read from the start, since the index that rosbags needs is at the end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.types: dict[str, str] = {}
        with suppress(CutError):
            for _ in self.rows(()):  # topics are announced anywhere in the file
                pass

    def _records(self) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as file:
            if _take(file, len(MCAP_MAGIC)) != MCAP_MAGIC:
                raise CutError("not an mcap file")
            while True:
                kind, size = _numbers(file, "<BQ")
                if kind == _DATA_END:
                    raise CutError("cut short or damaged after its last message")
                if kind == 0:  # a power cut can leave zeros
                    raise CutError("cut short")
                if kind == _CHUNK:
                    yield from _chunk_records(file)
                else:
                    yield kind, _take(file, size)

    def rows(self, topics: Collection[str]) -> Iterator[Row]:
        """In the order of recording. Ends with CutError."""
        schemas: dict[int, str] = {}
        channels: dict[int, str] = {}
        for kind, body in self._records():
            record = io.BytesIO(body)
            if kind == _SCHEMA:
                (schema,) = _numbers(record, "<H")
                schemas[schema] = _text(record)
            elif kind == _CHANNEL:
                channel, schema = _numbers(record, "<HH")
                channels[channel] = _text(record)
                self.types[channels[channel]] = schemas.get(schema, "")
            elif kind == _MESSAGE:
                channel, _, time, _ = _numbers(record, "<HIQQ")
                if channels.get(channel) in topics:
                    yield channels[channel], time, record.read()

    def close(self) -> None:
        """Nothing stays open between reads."""


class WholeMcap:
    def __init__(self, path: Path) -> None:
        self._reader = Reader(path)
        self._reader.open()
        self.types = {each.topic: each.msgtype for each in self._reader.connections}

    def rows(self, topics: Collection[str]) -> Iterator[Row]:
        if connections := [each for each in self._reader.connections if each.topic in topics]:
            for connection, time, data in self._reader.messages(connections):
                yield connection.topic, time, bytes(data)

    def close(self) -> None:
        self._reader.close()


def open_mcap(path: Path) -> WholeMcap | CutMcap:
    try:
        return WholeMcap(path)
    except Exception:  # a cut can fall anywhere, and so raise anything
        cut = CutMcap(path)
        if not cut.types:
            raise
        return cut
