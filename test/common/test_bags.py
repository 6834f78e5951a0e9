"""Reading bags of every format and layout, including cut and damaged ones."""

import io
import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing

import lz4.frame
import numpy as np
import pytest
from mcap.opcode import Opcode
from mcap.writer import CompressionType, IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from std_msgs.msg import Header
from support import refusal, run

from onboard_common.bags.formats import records, time_order
from onboard_common.bags.formats.records import standard_types, zstd
from onboard_common.bags.reader import Bag
from onboard_common.bags.upgrade import upgrade_bag
from onboard_common.bags.writer import BagWriter, make_header, make_image
from onboard_common.errors import InputError
from onboard_common.messages import stamp_of
from onboard_common.sources import DropCounter, read_shots

MCAP, SQLITE = StoragePlugin.MCAP, StoragePlugin.SQLITE3
IMAGE = "sensor_msgs/msg/Image"
KINDS = pytest.mark.parametrize(
    ("storage", "mode"),
    [
        (storage, mode)
        for storage in (MCAP, SQLITE)
        for mode in CompressionMode
        if (storage, mode) != (SQLITE, CompressionMode.STORAGE)
    ],
    ids=lambda each: each.name,
)


def serialised(stamp):
    """Return an Image of noise that depends on the stamp. It cannot be compressed."""
    noise = np.random.default_rng(stamp).integers(0, 256, (120, 160, 3), np.uint8)
    return bytes(standard_types().serialize_cdr(make_image(noise, "bgr8", stamp), IMAGE))


def record(folder, stamps, storage=MCAP, mode=CompressionMode.NONE):
    """Write a bag with an image at each stamp, and return the path of its storage file."""
    writer = Writer(folder, version=9, storage_plugin=storage)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/eye", IMAGE, typestore=standard_types())
        for stamp in stamps:
            writer.write(connection, stamp, serialised(stamp))
    return next(path for path in folder.iterdir() if path.suffix != ".yaml")


def read(path):
    """Check that every message is intact. Return their stamps, and the reports of damage."""
    reports = []
    with closing(Bag(path, reports.append)) as bag:
        found = [(stamp_of(each.message()), each.cdr()) for each in bag.read(["/eye"])]
    assert all(data == serialised(stamp) for stamp, data in found)
    return [stamp for stamp, _ in found], reports


@KINDS
def test_a_bag_is_read_as_a_folder_as_a_bare_file_and_without_metadata(tmp_path, storage, mode):
    file = record(tmp_path / "bag", range(3), storage, mode)
    file = file.parent.rename(tmp_path / "dive #1?") / file.name
    assert read(file.parent) == read(file) == ([0, 1, 2], [])
    with closing(Bag(file)) as bag:
        assert bag.length == 2e-9
    (file.parent / "metadata.yaml").write_bytes(b"")
    assert read(file.parent) == ([0, 1, 2], [])
    (file.parent / "metadata.yaml").unlink()
    assert read(file.parent) == ([0, 1, 2], [])


@KINDS
@pytest.mark.parametrize("share", [0.3, 0.71])
def test_what_lies_before_a_cut_is_read_and_the_cut_is_reported(tmp_path, storage, mode, share):
    file = record(tmp_path / "bag", range(40), storage, mode)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    stamps, reports = read(file.parent)
    assert stamps == list(range(len(stamps)))
    # zstd packs 128 kB at a time, which is between two and three of these messages.
    lost = 3 if mode in (CompressionMode.FILE, CompressionMode.STORAGE) else 1
    assert int(40 * share) - lost <= len(stamps) <= 40 * share
    assert f"{file}: " in reports[0]
    assert "cut short" in reports[0]


def test_a_long_sqlite_bag_is_read_though_its_index_lies_past_the_cut(tmp_path):
    with closing(BagWriter(tmp_path / "bag", SQLITE)) as bag:
        for stamp in range(1000):
            bag.write("/eye", make_image(np.zeros((30, 40, 3), np.uint8), "bgr8", stamp), stamp)
    file = tmp_path / "bag/bag.db3"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 3])
    with closing(Bag(file)) as bag:
        stamps = [stamp_of(each.message()) for each in bag.read(["/eye"])]
    assert stamps == list(range(len(stamps)))
    assert len(stamps) > 320


def test_a_cut_lz4_chunk_gives_its_beginning(tmp_path):
    file = record(tmp_path / "bag", range(10), mode=CompressionMode.STORAGE)
    whole = io.BytesIO(file.read_bytes())
    head = whole.read(17)
    head += whole.read(struct.unpack("<Q", head[9:])[0])
    times, (_, size) = whole.read(9 + 28)[9:], struct.unpack("<8sQ", whole.read(16))
    packed = lz4.frame.compress(zstd.decompress(whole.read(size)))
    chunk = times + struct.pack("<I3sQ", 3, b"lz4", len(packed)) + packed
    file.write_bytes(head + struct.pack("<BQ", 6, len(chunk)) + chunk[: len(chunk) * 3 // 4])
    assert read(file)[0] in (list(range(6)), list(range(7)))


def test_a_split_bag_is_read_in_order_past_a_cut_and_an_empty_file(tmp_path):
    (tmp_path / "bag").mkdir()
    for part in range(11):
        mode = CompressionMode.FILE if part < 9 else CompressionMode.NONE
        file = record(tmp_path / f"bag_{part}", [2 * part, 2 * part + 1], mode=mode)
        last = file.rename(tmp_path / "bag" / file.name)
    last.write_bytes(last.read_bytes()[:90_000])
    (tmp_path / "bag/bag_11.mcap").touch()
    stamps, reports = read(tmp_path / "bag")
    assert stamps == list(range(21))
    assert ["bag_11.mcap" in reports[0], "bag_10.mcap: cut short" in reports[1]] == [True, True]


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    file = record(tmp_path / "bag", [0], SQLITE)
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        recorder.execute("INSERT INTO messages VALUES (2, 1, 1, ?)", (serialised(1),))
        recorder.commit()
        shutil.copytree(file.parent, tmp_path / "after_the_power_cut")
    assert read(tmp_path / "after_the_power_cut")[0] == [0, 1]


def test_the_command_finishes_a_cut_bag_and_says_so(tmp_path):
    file = record(tmp_path / "bag", range(4))
    file.write_bytes(file.read_bytes()[:200_000])
    done = run("nao-detector", "detect", file, "--jsonl")
    assert len(done.stdout.splitlines()) == 3
    assert f"warning: {file}: cut short; read the 3 messages before that" in done.stderr
    file.write_bytes(file.read_bytes()[:30])
    assert "cannot read the bag" in refusal("nao-detector", "detect", file)


def test_a_bare_file_is_written_and_never_overwritten(tmp_path):
    with closing(BagWriter(tmp_path / "new.mcap")) as bag:
        bag.write("/eye", standard_types().deserialize_cdr(serialised(7), IMAGE), 7)
    with pytest.raises(InputError, match="exists"):
        BagWriter(tmp_path / "new.mcap")
    assert [path.name for path in tmp_path.iterdir()] == ["new.mcap"]
    assert read(tmp_path / "new.mcap") == ([7], [])


def write_mcap(path, stamps, **options):
    with path.open("wb") as file:
        writer = McapWriter(file, **options)
        writer.start("ros2")
        channel = writer.register_channel("/eye", "cdr", writer.register_schema(IMAGE, "", b""))
        for stamp in stamps:
            writer.add_message(channel, stamp, serialised(stamp), stamp)
        writer.finish()
    return path


MCAP_LAYOUTS = {
    "unchunked": {"use_chunking": False},
    "no message index": {"index_types": IndexType.CHUNK},
    "no index": {"index_types": IndexType.NONE, "use_statistics": False},
    "no summary": {"repeat_channels": False, "repeat_schemas": False},
    "channels without schemas": {"repeat_schemas": False},
    "lz4": {"compression": CompressionType.LZ4, "chunk_size": 200_000},
    "plain": {"compression": CompressionType.NONE, "chunk_size": 1},
}


@pytest.mark.parametrize("layout", MCAP_LAYOUTS)
def test_any_valid_mcap_is_read_whole_in_time_order(tmp_path, layout):
    stamps = np.random.default_rng(0).permutation(50).tolist()
    path = write_mcap(tmp_path / "odd.mcap", stamps, **MCAP_LAYOUTS[layout])
    assert read(path) == (sorted(stamps), [])


@pytest.mark.parametrize("layout", ["unchunked", "no index"])
def test_a_shuffled_bag_is_not_held_in_memory(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(time_order, "MAX_WAITING_BYTES", 2**20)
    stamps = np.random.default_rng(0).permutation(400).tolist()
    path = write_mcap(tmp_path / "odd.mcap", stamps, **MCAP_LAYOUTS[layout])
    tracemalloc.start()
    with closing(Bag(path)) as bag:
        found = [(each.time, each.data == serialised(each.time)) for each in bag.read(["/eye"])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [(stamp, True) for stamp in range(400)]
    assert peak < path.stat().st_size / 4


def test_a_damaged_chunk_does_not_affect_the_others(tmp_path):
    path = write_mcap(tmp_path / "odd.mcap", range(5), **MCAP_LAYOUTS["plain"])
    path.write_bytes(path.read_bytes().replace(serialised(2)[-99:], bytes(99)))
    stamps, (report,) = read(path)
    assert (stamps, "a chunk is damaged" in report) == ([0, 1, 3, 4], True)


@pytest.mark.parametrize("layout", ["unchunked", "plain", "lz4"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda header: bytes(9),
        lambda header: header[:8] + b"\x7f",
        lambda header: header[:3] + bytes([header[3] + 2]) + header[4:],
        lambda header: header[:2] + bytes([header[2] - 9]) + header[3:],
        lambda header: bytes([Opcode.FOOTER]) + header[1:],
    ],
    ids=["zeros", "length past the end", "length too long", "length too short", "footer's opcode"],
)
def test_a_damaged_record_header_costs_only_that_record(tmp_path, layout, damage):
    path = write_mcap(tmp_path / "odd.mcap", range(8), **MCAP_LAYOUTS[layout] | {"chunk_size": 1})
    data, start, starts = bytearray(path.read_bytes()), 8, []
    while data[start] != Opcode.DATA_END:
        starts += [start] * (data[start] in (Opcode.CHUNK, Opcode.MESSAGE))
        start += 9 + int.from_bytes(data[start + 1 : start + 9], "little")
    header = slice(starts[-5], starts[-5] + 9)  # of the record that holds message 3
    data[header] = damage(data[header])
    path.write_bytes(data)
    reports = []
    with closing(Bag(path, reports.append)) as bag:
        found = [(each.time, each.data) for each in bag.read(["/eye"]) if each.time != 3]
    assert found == [(stamp, serialised(stamp)) for stamp in (0, 1, 2, 4, 5, 6, 7)]
    assert ["a record's header is damaged" in report for report in reports] == [True]
    upgrade_bag(path, tmp_path / "copy.mcap")
    with closing(Bag(tmp_path / "copy.mcap")) as copy:
        assert [(each.time, each.data) for each in copy.read(["/eye"]) if each.time != 3] == found


def test_overlapping_files_and_a_cut_sqlite_file_are_read_in_time_order(tmp_path):
    file = record(tmp_path / "bag", [4, 0, 2, 9], SQLITE)
    file.write_bytes(file.read_bytes()[:-20_000])
    (file.parent / "metadata.yaml").unlink()
    write_mcap(file.with_name("other.mcap"), [1, 3, 5])
    assert read(file.parent)[0] == list(range(6))


@pytest.mark.parametrize("storage", [MCAP, SQLITE])
def test_files_may_be_unpacked_packed_or_renamed_by_hand(tmp_path, storage):
    packed = record(tmp_path / "bag", range(3), storage, CompressionMode.FILE)
    plain = packed.with_suffix("")
    plain.write_bytes(zstd.decompress(data := packed.read_bytes()))
    packed.unlink()
    assert read(plain.parent) == ([0, 1, 2], [])
    plain.unlink()
    plain.with_name(f"dive{plain.suffix}.zst").write_bytes(data)
    assert read(plain.parent) == ([0, 1, 2], [])


@pytest.mark.parametrize("compression", [None, *rosbag1.Writer.CompressionFormat])
def test_a_ros1_bag_is_read_whole_or_up_to_its_cut(tmp_path, compression):
    path, store = tmp_path / "old.bag", get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 150_000
    if compression:
        writer.set_compression(compression)
    with writer:
        connection = writer.add_connection("/eye", IMAGE, typestore=store, latching=1)
        for stamp in (1, 0, 5, 3, 4, 2, 6, 7, 8):
            writer.write(connection, stamp, standard_types().cdr_to_ros1(serialised(stamp), IMAGE))
    assert read(path) == (list(range(9)), [])
    with closing(Bag(path)) as bag:
        assert "transient_local" in bag.topics["/eye"].qos
    cut = path.with_suffix(".bag.active")
    cut.write_bytes(path.read_bytes()[:-140_000])
    stamps, (report,) = read(cut)
    assert (stamps, "cut short" in report) == (list(range(6)), True)


@pytest.mark.parametrize("share", [0.33, 0.5, 0.77])
def test_a_sqlite_file_that_ends_in_zeros_is_read_up_to_them(tmp_path, share):
    file = record(tmp_path / "bag", range(40), SQLITE)
    whole = file.read_bytes()
    file.write_bytes(whole[: int(share * len(whole)) // 4096 * 4096].ljust(len(whole), b"\0"))
    stamps, (report,) = read(file)
    assert (stamps, "cut short" in report) == (list(range(len(stamps))), True)
    assert len(stamps) >= int(40 * share) - 2


def test_a_damaged_compressed_message_does_not_affect_the_others(tmp_path):
    file = record(tmp_path / "bag", range(3), SQLITE, CompressionMode.MESSAGE)
    with closing(sqlite3.connect(file)) as database, database:
        junk = records.ZSTD_MAGIC + b"\xff" * 99
        database.execute("UPDATE messages SET data = ? WHERE timestamp = 1", (junk,))
    drops = DropCounter()
    assert ([shot.stamp for shot in read_shots(file, drops)], drops.count) == ([0, 2], 1)


def test_large_chunks_in_order_do_not_pile_up_on_disk(monkeypatch):
    spill, sizes = io.BytesIO(), []
    monkeypatch.setattr(time_order, "MAX_WAITING_BYTES", 100)
    monkeypatch.setattr(time_order.tempfile, "TemporaryFile", lambda: spill)
    blocks = [(time, [("/eye", time, bytes([time]) * 100)] * 3) for time in range(20)]
    for _, time, data in time_order.in_time_order(blocks):
        assert data == bytes([time]) * 100
        sizes.append(len(spill.getvalue()))
    assert sizes == [200] * 60


def test_the_player_skips_a_topic_that_ros_2_cannot_name(ros, tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        for topic in ("/3d_scan", f"{ros.namespace}/header"):
            bag.write(topic, make_header(1), 1)
    heard = ros.listen(Header, "header")
    player = ros.start("bag_player", bag=tmp_path / "bag", settle=0, loop=True)
    ros.wait(lambda: heard)
    assert "skipping /3d_scan" in player.output


def test_only_the_files_that_the_metadata_lists_are_read(tmp_path):
    file = record(tmp_path / "bag", [0, 1])
    write_mcap(file.with_name("stray.mcap"), [2])
    metadata = file.with_name("metadata.yaml")
    metadata.write_text(metadata.read_text().replace("- bag.mcap", "- bag.mcap\n  - gone.mcap"))
    assert read(file.parent) == ([0, 1], [f"{file.parent}/gone.mcap: the file is missing"])


def test_a_cut_in_the_compression_of_a_whole_file_is_reported(tmp_path):
    packed = zstd.compress(write_mcap(tmp_path / "a.mcap", [0]).read_bytes())
    (tmp_path / "a.mcap.zstd").write_bytes(packed + packed[:20])
    stamps, (report,) = read(tmp_path / "a.mcap.zstd")
    assert (stamps, "the compressed file is cut short" in report) == ([0], True)


def test_a_record_past_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 50_000)
    stamps, (report,) = read(write_mcap(tmp_path / "a.mcap", [0], use_chunking=False))
    assert (stamps, "past the limit" in report) == ([], True)
