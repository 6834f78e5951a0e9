"""A bag's sqlite3 file, whole or cut short."""

import sqlite3
from array import array
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import numpy as np

from onboard_common.bags.formats.records import (
    MAX_RECORD_BYTES,
    DamageError,
    RawMessage,
    Topic,
    take,
)

_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # 8 and 9 stand for 0 and 1

_Stored = tuple[int, int, bytes]  # topic id, nanoseconds, serialised message


class SqliteFile:
    """Not by rosbags, which ignores the write-ahead log that a power cut leaves."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(self.connect()) as database:
            self._page_size: int = database.execute("PRAGMA page_size").fetchone()[0]
            definitions = {}
            with suppress(sqlite3.OperationalError):  # Humble stores none
                query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
                definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
            self.end_time = 0
            with suppress(sqlite3.DatabaseError):  # a cut file may have lost its index
                query = "SELECT max(timestamp) FROM messages"
                self.end_time = database.execute(query).fetchone()[0] or 0
            database.row_factory = sqlite3.Row
            topics = [dict(row) for row in database.execute("SELECT * FROM topics")]
        self.by_number = {
            row["id"]: Topic(
                row["type"], definitions.get(row["type"], ""), row.get("offered_qos_profiles", "")
            )
            for row in topics
        }
        self._names = {row["id"]: row["name"] for row in topics}
        self.topics = {name: self.by_number[number] for number, name in self._names.items()}

    def connect(self) -> sqlite3.Connection:
        # An immutable database needs no write access, but has no log.
        has_log = self._path.with_name(f"{self._path.name}-wal").is_file()
        mode = "mode=ro" if has_log else "immutable=1"
        database = sqlite3.connect(f"{self._path.absolute().as_uri()}?{mode}", uri=True)
        database.execute("PRAGMA writable_schema=ON")  # opens a file shorter than its header says
        return database

    def _is_whole(self) -> bool:
        with suppress(sqlite3.DatabaseError), closing(self.connect()) as database:
            database.execute("PRAGMA writable_schema=OFF")
            database.execute("SELECT count(topic_id) FROM messages")
            return self._path.stat().st_size % self._page_size == 0
        return False

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        wanted = [number for number, name in self._names.items() if name in topics]
        return ((self._names[number], time, data) for number, time, data in self.stored(wanted))

    def stored(self, wanted: Collection[int]) -> Iterator[_Stored]:
        """The messages of these topic ids in time order. Raises DamageError at a cut."""
        if self._is_whole():
            try:
                with closing(self.connect()) as database:
                    yield from database.execute(
                        "SELECT topic_id, timestamp, CAST(data AS BLOB) FROM messages "
                        f"WHERE topic_id IN ({','.join('?' * len(wanted))}) ORDER BY timestamp",
                        list(wanted),
                    )
            except sqlite3.DatabaseError as error:
                raise DamageError(str(error)) from None
        else:
            with self._path.open("rb") as file:
                yield from _Pages(file, self._page_size).messages(wanted)
            raise DamageError("cut short")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    while data[at] & 0x80:
        value, at = value << 7 | data[at] & 0x7F, at + 1
    return value << 7 | data[at], at + 1


class _Pages:
    """SQLite finds rows through pages that may lie past the cut, so the leaves are scanned.

    The layout is in SQLite's "Database File Format".
    """

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size

    def _page(self, number: int) -> bytes:
        if not number:  # a power cut can leave zeros where a chain goes on
            raise DamageError("cut short")
        self._file.seek((number - 1) * self._size)
        return take(self._file, self._size)

    def messages(self, wanted: Collection[int]) -> Iterator[_Stored]:
        found = array("q")
        with suppress(DamageError):
            for (number, time, _), place in self._cells():
                if number in wanted:
                    found.extend((time, *place))
        places = np.reshape(found, (-1, 4))
        for index in places[:, 0].argsort(kind="stable"):
            _, number, at, length = places[index].tolist()
            yield from filter(None, [_as_message(self._record(self._page(number), at, length))])

    def _cells(self) -> Iterator[tuple[_Stored, tuple[int, int, int]]]:
        """Each message as stored, with its page's number, its place there and its length."""
        last_row = 0
        for number in range(2, self._file.seek(0, 2) // self._size + 1):
            page = self._page(number)
            cells = int.from_bytes(page[3:5], "big") if page.startswith(_TABLE_LEAF) else 0
            for pointer in range(8, 8 + 2 * cells, 2):
                length, at = _varint(page, int.from_bytes(page[pointer : pointer + 2], "big"))
                row, at = _varint(page, at)
                if row > last_row and (message := _as_message(self._record(page, at, length))):
                    last_row = row
                    yield message, (number, at, length)

    def _record(self, page: bytes, at: int, length: int) -> bytes:
        """A long record goes on in a chain of pages, each of which names the next."""
        if length > MAX_RECORD_BYTES:
            raise DamageError(f"a record is past the limit of {MAX_RECORD_BYTES >> 20} MB")
        most, least = self._size - 35, (self._size - 12) * 32 // 255 - 23
        here = length if length <= most else least + (length - least) % (self._size - 4)
        here = here if here <= most else least
        record, link = bytearray(page[at : at + here]), page[at + here : at + here + 4]
        while len(record) < length:
            page = self._page(int.from_bytes(link, "big"))
            record += page[4:]
            link = page[:4]
        return bytes(record[:length])


def _as_message(record: bytes) -> _Stored | None:
    """Only the table of messages has the columns: row id, two integers, a blob."""
    end, at = _varint(record, 0)
    kinds = []
    while at < end:
        kind, at = _varint(record, at)
        kinds.append(kind)
    if len(kinds) != 4 or kinds[0] or not set(kinds[1:3]) <= _INTEGER_BYTES.keys():
        return None
    numbers = []
    for kind in kinds[1:3]:
        size = _INTEGER_BYTES[kind]
        numbers.append(int.from_bytes(record[at : at + size], "big") if size else kind - 8)
        at += size
    return numbers[0], numbers[1], record[at:]
