"""Put a file's messages in time order, in bounded memory.

A bag file stores its messages in blocks. The blocks may overlap in time, and the messages within a
block may be in any order.
"""

import heapq
import io
import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO, Generic, TypeVar

from onboard_common.bags.formats.records import DamageError

MAX_WAITING_BYTES = 32 * 2**20  # in memory; further messages wait in a temporary file

TopicT = TypeVar("TopicT", str, int)  # a topic's name or its id
Message = tuple[TopicT, int, bytes]  # the topic, the time in nanoseconds, and the data


def in_time_order(
    blocks: Iterable[tuple[int, Iterable[Message[TopicT]]]],
) -> Iterator[Message[TopicT]]:
    """Merge blocks of messages into one stream that is sorted by time.

    Each block comes with a start time that none of its messages precedes. The blocks must be sorted
    by that time.

    A damaged block does not affect the others. The first DamageError is raised at the very end.
    """
    damage = None
    queue: _MessageQueue[TopicT] = _MessageQueue()
    with closing(queue):
        for start_time, messages in blocks:
            yield from queue.pop_until(start_time)
            try:
                for message in messages:
                    queue.push(message)
            except DamageError as error:
                damage = damage or str(error)  # the error itself would keep its block in memory
        yield from queue.pop_until(math.inf)
    if damage:
        raise DamageError(damage)


class _MessageQueue(Generic[TopicT]):
    """A priority queue by time. What does not fit in memory overflows into a temporary file."""

    def __init__(self) -> None:
        # Each entry has a time, a serial number, a topic, and the data or its place in the file.
        self._heap: list[tuple[int, int, TopicT, bytes | tuple[int, int]]] = []
        self._serial = itertools.count()  # keeps messages with equal times in their stored order
        self._bytes_in_memory = 0
        self._overflow: IO[bytes] | None = None

    def push(self, message: Message[TopicT]) -> None:
        topic, time, data = message
        stored: bytes | tuple[int, int] = data
        if self._bytes_in_memory < MAX_WAITING_BYTES:
            self._bytes_in_memory += len(data)
        else:
            self._overflow = self._overflow or tempfile.TemporaryFile()  # noqa: SIM115
            stored = (self._overflow.seek(0, io.SEEK_END), self._overflow.write(data))
        heapq.heappush(self._heap, (time, next(self._serial), topic, stored))

    def pop_until(self, last_time: float) -> Iterator[Message[TopicT]]:
        """Remove and yield the messages up to and including `last_time`."""
        while self._heap and self._heap[0][0] <= last_time:
            time, _, topic, stored = heapq.heappop(self._heap)
            if isinstance(stored, bytes):
                self._bytes_in_memory -= len(stored)
                yield topic, time, stored
            elif self._overflow:
                offset, size = stored
                self._overflow.seek(offset)
                yield topic, time, self._overflow.read(size)
        if self._overflow and not self._heap:
            self._overflow.truncate(0)

    def close(self) -> None:
        if self._overflow:
            self._overflow.close()
