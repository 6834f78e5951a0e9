"""`upgrade-bag` keeps every message that the reader can read from a damaged bag."""

from contextlib import closing, suppress

import numpy as np
import pytest
from mcap.writer import CompressionType, Writer

from onboard_common.bags.reader import Bag
from onboard_common.bags.upgrade import upgrade_bag
from onboard_common.errors import InputError

COUNT = 200


def messages_of(path):
    with closing(Bag(path, lambda _: None)) as bag:
        return {(each.topic, each.time, each.data) for each in bag.read(bag.topics)}


@pytest.mark.parametrize(
    "layout",
    [
        {"compression": CompressionType.ZSTD},
        {"compression": CompressionType.LZ4},
        {"compression": CompressionType.NONE},
        {"compression": CompressionType.NONE, "enable_crcs": False},
        {"use_chunking": False},
    ],
)
def test_after_a_flipped_byte_the_copy_keeps_every_readable_message(tmp_path, layout):
    random, path = np.random.default_rng(0), tmp_path / "old.mcap"
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=1000, **layout)
        writer.start("ros2")
        schema = writer.register_schema("std_msgs/msg/String", "ros2msg", b"string data")
        channel = writer.register_channel("/text", "cdr", schema)
        for time in range(COUNT):
            writer.add_message(channel, time, b"\0\1\0\0" + random.bytes(40), time)
        writer.finish()
    whole, counts = path.read_bytes(), []
    for place in random.choice(len(whole), 60, replace=False):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        readable = set()
        with suppress(InputError):
            readable = messages_of(path)
        if readable:
            upgrade_bag(path, tmp_path / f"{place}.mcap")
            assert messages_of(tmp_path / f"{place}.mcap") >= readable, place
        counts.append(len(readable))
    assert np.median(counts) > 0.9 * COUNT
