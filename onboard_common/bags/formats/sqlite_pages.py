"""Recover the messages of a sqlite3 file that is cut short, without SQLite.

A table is a tree of fixed-size pages, with the rows in its leaves. SQLite reaches the leaves
through inner pages, which may lie past the cut. So we scan every page for leaves instead. The
layout is in SQLite's "Database File Format", at sqlite.org/fileformat.html.
"""

import io
from array import array
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import IO

import numpy as np

from onboard_common.bags.formats.records import (
    CUT_SHORT,
    DamageError,
    check_record_size,
    read_exactly,
)

_TABLE_LEAF = b"\x0d"  # the first byte of such a page
_LEAF_HEADER_BYTES = 8  # a leaf's header is followed by a 2-byte offset for each row
_LINK_BYTES = 4  # the number of the page on which a long row continues
# The bytes that an integer of each "serial type" takes. Types 8 and 9 stand for 0 and 1.
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_ZERO_TYPE = 8

MessageRow = tuple[int, int, bytes]  # the topic's id, the time in nanoseconds, and the data
_Place = tuple[int, int, int]  # a row's page number, its offset in that page, and its length


class PageScanner:
    """Finds the rows of rosbag2's table `messages` in the pages of a file."""

    def __init__(self, file: IO[bytes], page_size: int) -> None:
        self._file = file
        self._page_size = page_size

    def messages(self, topic_ids: Collection[int]) -> Iterator[MessageRow]:
        """Yield every whole message of these topics in time order.

        The first pass keeps only times and places, so that the data need not fit in memory.
        """
        found = array("q")
        with suppress(DamageError):  # the cut
            for (topic_id, time, _), place in self._scan():
                if topic_id in topic_ids:
                    found.extend((time, *place))
        table = np.reshape(found, (-1, 4))
        for index in table[:, 0].argsort(kind="stable"):
            _, number, offset, length = table[index].tolist()
            if message := _parse_message(self._read_row(self._read_page(number), offset, length)):
                yield message

    def _scan(self) -> Iterator[tuple[MessageRow, _Place]]:
        """Yield each message with its place, in the order of the file."""
        last_row_id = 0
        pages = self._file.seek(0, io.SEEK_END) // self._page_size
        for number in range(2, pages + 1):  # the first page describes the tables
            page = self._read_page(number)
            for offset in _row_offsets(page):
                length, offset = _read_varint(page, offset)
                row_id, offset = _read_varint(page, offset)
                if row_id <= last_row_id:  # a stale copy of a row that we already have
                    continue
                if message := _parse_message(self._read_row(page, offset, length)):
                    last_row_id = row_id
                    yield message, (number, offset, length)

    def _read_page(self, number: int) -> bytes:
        """Read a page. They are numbered from 1."""
        if not number:  # a power cut can leave zeros in place of a link
            raise DamageError(CUT_SHORT)
        self._file.seek((number - 1) * self._page_size)
        return read_exactly(self._file, self._page_size)

    def _read_row(self, page: bytes, offset: int, length: int) -> bytes:
        """Read a row that begins in `page`. A long one continues in a chain of further pages."""
        check_record_size(length)
        end = offset + self._bytes_in_leaf(length)
        row, link = bytearray(page[offset:end]), page[end : end + _LINK_BYTES]
        while len(row) < length:
            page = self._read_page(int.from_bytes(link, "big"))
            link = page[:_LINK_BYTES]
            row += page[_LINK_BYTES:]
        return bytes(row[:length])

    def _bytes_in_leaf(self, length: int) -> int:
        """Return how much of a row is stored in its leaf, by the file format's formula."""
        most = self._page_size - 35
        least = (self._page_size - 12) * 32 // 255 - 23
        if length <= most:
            return length
        filling_last_page = least + (length - least) % (self._page_size - _LINK_BYTES)
        return filling_last_page if filling_last_page <= most else least


def _row_offsets(page: bytes) -> Iterator[int]:
    """Yield where each row of a table's leaf begins. Any other kind of page has no rows."""
    count = int.from_bytes(page[3:5], "big") if page.startswith(_TABLE_LEAF) else 0
    for at in range(_LEAF_HEADER_BYTES, _LEAF_HEADER_BYTES + 2 * count, 2):
        yield int.from_bytes(page[at : at + 2], "big")


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Read an integer with 7 bits in each byte. Return it and the offset of what follows."""
    value = 0
    while data[at] & 0x80:
        value, at = value << 7 | data[at] & 0x7F, at + 1
    return value << 7 | data[at], at + 1


def _parse_message(row: bytes) -> MessageRow | None:
    """Return a row as a message, or None if it belongs to another table.

    A row begins with the type of each column. Only the table `messages` has these four: the row id
    (stored as NULL, type 0), two integers and a blob.
    """
    header_end, at = _read_varint(row, 0)
    types = []
    while at < header_end:
        serial_type, at = _read_varint(row, at)
        types.append(serial_type)
    if len(types) != 4 or types[0] or not set(types[1:3]) <= _INTEGER_BYTES.keys():
        return None
    integers = []
    for serial_type in types[1:3]:
        size = _INTEGER_BYTES[serial_type]
        value = int.from_bytes(row[at : at + size], "big") if size else serial_type - _ZERO_TYPE
        integers.append(value)
        at += size
    topic_id, time = integers
    return topic_id, time, row[at:]
