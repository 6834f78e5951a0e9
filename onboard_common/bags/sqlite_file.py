"""A bag's sqlite3 file, whole or cut short."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from onboard_common.bags.mcap_file import MAX_RECORD_BYTES, CutError, Row

_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # 8 and 9 stand for 0 and 1

_Stored = tuple[int, int, bytes]  # topic id, nanoseconds, serialised message


class SqliteFile:
    """Not by rosbags, which ignores the write-ahead log that a power cut leaves."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(self._connect()) as database:
            # Lets SQLite open a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema=ON")
            topics = database.execute("SELECT id, name, type FROM topics").fetchall()
            self._page_size: int = database.execute("PRAGMA page_size").fetchone()[0]
        self._topics = {number: topic for number, topic, _ in topics}
        self.types: dict[str, str] = {topic: kind for _, topic, kind in topics}

    def _connect(self) -> sqlite3.Connection:
        # An immutable database needs no write access, but has no log.
        has_log = self._path.with_name(f"{self._path.name}-wal").is_file()
        mode = "mode=ro" if has_log else "immutable=1"
        return sqlite3.connect(f"{self._path.absolute().as_uri()}?{mode}", uri=True)

    def _is_whole(self) -> bool:
        with suppress(sqlite3.DatabaseError), closing(self._connect()) as database:
            database.execute("SELECT count(topic_id) FROM messages")
            return self._path.stat().st_size % self._page_size == 0
        return False

    def rows(self, topics: Collection[str]) -> Iterator[Row]:
        """Raises CutError at a cut."""
        wanted = [number for number, topic in self._topics.items() if topic in topics]
        for number, time, data in self._query(wanted) if self._is_whole() else self._scan():
            if number in wanted:
                yield self._topics[number], time, data

    def _query(self, wanted: list[int]) -> Iterator[_Stored]:
        with closing(self._connect()) as database:
            yield from database.execute(
                "SELECT topic_id, timestamp, data FROM messages "
                f"WHERE topic_id IN ({','.join('?' * len(wanted))}) ORDER BY timestamp",
                wanted,
            )

    def _scan(self) -> Iterator[_Stored]:
        with self._path.open("rb") as file:
            yield from _Pages(file, self._page_size).messages()
        raise CutError("cut short")

    def close(self) -> None:
        """Nothing stays open between reads."""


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
        self._file.seek((number - 1) * self._size)
        page = self._file.read(self._size)
        if len(page) < self._size:
            raise CutError("cut short")
        return page

    def messages(self) -> Iterator[_Stored]:
        last_row = 0
        for number in range(2, self._file.seek(0, 2) // self._size + 1):
            page = self._page(number)
            cells = int.from_bytes(page[3:5], "big") if page.startswith(_TABLE_LEAF) else 0
            for pointer in range(8, 8 + 2 * cells, 2):
                length, at = _varint(page, int.from_bytes(page[pointer : pointer + 2], "big"))
                row, at = _varint(page, at)
                if row > last_row and (message := _as_message(self._record(page, at, length))):
                    last_row = row
                    yield message

    def _record(self, page: bytes, at: int, length: int) -> bytes:
        """A long record goes on in a chain of pages, each of which names the next."""
        if length > MAX_RECORD_BYTES:
            raise CutError(f"a record is past the limit of {MAX_RECORD_BYTES >> 20} MB")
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
