"""What every kind of bag file holds, and how its messages are put in time order."""

import heapq
import itertools
import struct
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, Protocol

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_RECORD_BYTES = 256 * 2**20
MAX_WAITING_BYTES = 32 * 2**20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # a serialised message starts with 0

RawMessage = tuple[str, int, bytes]  # topic, nanoseconds, serialised message
Block = tuple[int, Iterable[RawMessage]]  # in any order, and none earlier than the time given


@cache
def standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


@dataclass(frozen=True)
class Topic:
    type_name: str
    definition: str = ""  # the .msg text, if the bag holds it
    qos: str = ""  # the recorded publishers' profiles, as YAML
    is_ros1: bool = False  # whether its messages are serialised as in ROS 1


class Storage(Protocol):
    """One file of a bag."""

    topics: dict[str, Topic]
    end_time: int  # nanoseconds, when the last message was recorded; 0 if that is unknown

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """In time order. After the last whole message of a damaged file, raises DamageError."""


class DamageError(Exception):
    """The file ends, or stops making sense, here."""


def take(stream: IO[bytes], size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise DamageError(f"a record is past the limit of {MAX_RECORD_BYTES >> 20} MB")
    try:
        data = stream.read(size)
    except (EOFError, OSError, RuntimeError, zstd.ZstdError):  # each decompressor has its own
        data = b""
    if len(data) < size:
        raise DamageError("cut short")
    return data


def take_numbers(stream: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, take(stream, struct.calcsize(layout)))


def unpacked(data: bytes) -> bytes:
    """A message that may be compressed. One that is damaged or past the limit will not parse."""
    if data.startswith(ZSTD_MAGIC):
        with suppress(zstd.ZstdError):
            return zstd.ZstdDecompressor().decompress(data, MAX_RECORD_BYTES)
    return data


def in_time_order(blocks: Iterable[Block]) -> Iterator[RawMessage]:
    """Merge blocks that come in the order of their times.

    Only the messages of overlapping blocks wait, and past MAX_WAITING_BYTES they wait on disk.
    A damaged block costs no other: the first DamageError is raised at the end.
    """
    waiting: list[tuple[int, int, str, bytes | tuple[int, int]]] = []
    order, held, damage = itertools.count(), 0, None
    spill: IO[bytes] | None = None
    with ExitStack() as stack:
        for start, messages in itertools.chain(blocks, [(2**64, ())]):
            while waiting and waiting[0][0] <= start:
                time, _, topic, kept = heapq.heappop(waiting)
                if isinstance(kept, bytes):
                    held -= len(kept)
                    yield topic, time, kept
                elif spill:
                    spill.seek(kept[0])
                    yield topic, time, spill.read(kept[1])
            if spill and not waiting:
                spill.truncate(0)
            try:
                for topic, time, data in messages:
                    if held < MAX_WAITING_BYTES:
                        kept, held = data, held + len(data)
                    else:
                        spill = spill or stack.enter_context(tempfile.TemporaryFile())
                        kept = (spill.seek(0, 2), spill.write(data))
                    heapq.heappush(waiting, (time, next(order), topic, kept))
            except DamageError as error:
                damage = damage or DamageError(str(error))
    if damage:
        raise damage
