"""The types and helpers that the readers of all bag formats share."""

import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, Protocol

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_RECORD_BYTES = 256 * 2**20  # so that a damaged length cannot exhaust the memory
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # a message that is not compressed starts with a zero byte
CUT_SHORT = "cut short"

RawMessage = tuple[str, int, bytes]  # the topic, the recording time in nanoseconds, and the data


@cache
def standard_types() -> Typestore:
    """Return rosbags' definitions of the standard ROS 2 messages."""
    return get_typestore(Stores.ROS2_JAZZY)


@dataclass(frozen=True)
class Topic:
    """What a bag says about one of its topics."""

    type_name: str
    definition: str = ""  # the text of the .msg files, if the bag holds it
    qos: str = ""  # the QoS profiles of the recorded publishers, as YAML
    is_ros1: bool = False  # whether its messages are serialised as in ROS 1


class Storage(Protocol):
    """The reader of one file of a bag."""

    topics: dict[str, Topic]
    end_time: int  # when the last message was recorded, in nanoseconds; 0 if that is unknown

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """Yield the messages of these topics in time order.

        If the file is damaged, yield all that can be read, and then raise DamageError.
        """


class DamageError(Exception):
    """A file ends too early, or a part of it makes no sense."""


def check_record_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise DamageError(f"a record is past the limit of {MAX_RECORD_BYTES >> 20} MB")


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    """Read `size` bytes from a file or a decompressor, or raise DamageError."""
    check_record_size(size)
    try:
        data = stream.read(size)
    except (EOFError, OSError, RuntimeError, zstd.ZstdError):  # each decompressor has its own
        data = b""
    if len(data) < size:
        raise DamageError(CUT_SHORT)
    return data


def read_numbers(stream: IO[bytes], layout: str) -> tuple[int, ...]:
    """Read integers in a layout of the `struct` module, or raise DamageError."""
    return struct.unpack(layout, read_exactly(stream, struct.calcsize(layout)))


def decompress_message(data: bytes) -> bytes:
    """Undo rosbag2's compression of single messages. Other data is returned as it is.

    Damaged or oversized data raises no error here. It fails later, when it is deserialised.
    """
    if data.startswith(ZSTD_MAGIC):
        with suppress(zstd.ZstdError):
            return zstd.ZstdDecompressor().decompress(data, MAX_RECORD_BYTES)
    return data
