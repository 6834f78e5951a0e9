"""Migrating our messages from earlier releases. Release 0.1.0 wrote the bags in `bags_0.1.0`."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from onboard_vision import msg
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from support import refusal, run

from onboard_common.bags import own_messages
from onboard_common.bags.formats.records import Topic, zstd
from onboard_common.bags.migration import RELEASES, migrate
from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.bags.reader import Bag
from onboard_common.bags.upgrade import upgrade_bag
from onboard_common.errors import BadFrameError

RELEASED = sorted((Path(__file__).parent / "bags_0.1.0").iterdir())
LATCHED = "- history: 3\n  depth: 0\n  reliability: 1\n  durability: 1"
FOREIGN = b"\0\1\0\0sonar"


def released_rows():
    """Yield each old message's connection, time and bytes, and the message in its old layout."""
    for path in RELEASED:
        with AnyReader([path]) as reader:
            for connection, time, data in reader.messages():
                yield connection, time, bytes(data), reader.deserialize(data, connection.msgtype)


def kind_of(type_name):
    return getattr(msg, type_name.rpartition("/")[2])


def plain(value):
    """Convert a message of rclpy or rosbags to dicts and lists, in which NaN equals NaN."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if hasattr(value, "__msgtype__"):
        return {
            name: plain(each)
            for name, each in vars(value).items()
            if name.islower() and name[0] != "_"
        }
    if isinstance(value, str | bool):
        return value
    return [*map(plain, value)] if hasattr(value, "__len__") else repr(float(value))


def assert_migrated(new, old):
    """Assert that the old fields are kept, and that the new ones have rclpy's defaults."""
    for name, default in plain(type(new)()).items():
        value = getattr(new, name)
        if not hasattr(old, name):
            is_name = isinstance(new, msg.DiverOrder) and name == "name"
            assert getattr(new, value.upper()) == old.action if is_name else plain(value) == default
        elif name in ("orders", "robots"):
            for pair in zip(value, getattr(old, name), strict=True):
                assert_migrated(*pair)
        else:
            assert plain(value) == plain(getattr(old, name))


def assert_holds_the_released(rows):
    """Assert that these (topic, time, bytes) are the old bags' messages, migrated."""
    expected = sorted(released_rows(), key=lambda row: (row[0].topic, row[1]))
    found = sorted((row for row in rows if row[0] != "/sonar"), key=lambda row: row[:2])
    for (topic, time, data), (connection, old_time, _, old) in zip(found, expected, strict=True):
        assert (topic, time) == (connection.topic, old_time)
        assert_migrated(deserialize_message(data, kind_of(connection.msgtype)), old)


def rows_of(path):
    with closing(Bag(path)) as bag:
        return [(each.topic, each.time, each.data) for each in bag.read(bag.types)]


def write_humble_bag(folder, mode=CompressionMode.NONE):
    """Write the old messages and one of another package as sqlite3, with no definitions."""
    writer, connections = Writer(folder, version=8), {}
    if mode == CompressionMode.MESSAGE:
        writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        for old, time, data, _ in released_rows():
            if old.topic not in connections:
                connections[old.topic] = writer.add_connection(
                    old.topic, old.msgtype, msgdef="", rihs01="RIHS01_old"
                )
            writer.write(connections[old.topic], time, data)
        sonar = writer.add_connection("/sonar", "boat/msg/Ping", msgdef="", rihs01="RIHS01_ping")
        writer.write(sonar, 5, FOREIGN)
    with closing(sqlite3.connect(folder / f"{folder.name}.db3")) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE metadata;")
        database.execute("UPDATE topics SET offered_qos_profiles = ?", (LATCHED,))
        database.commit()
    return folder


def test_unset_fields_have_the_defaults_that_rclpy_gives_them(monkeypatch):
    for type_name in own_messages._definitions():
        made = make_message(type_name.rpartition("/")[2])
        assert plain(made) == plain(kind_of(type_name)())
    text = (
        'uint8 ONE=1\nint8 a -1 # b 2\nstring c "#"\nbool d # 1\nfloat32[2] e [0.5, 1]\nint8 F = 2'
    )
    monkeypatch.setattr(own_messages, "_definitions", lambda: {"odd": text})
    assert own_messages._declared_defaults("odd") == {"a": -1, "c": "#", "e": [0.5, 1]}


def test_the_table_of_releases_agrees_with_their_bags():
    for path in RELEASED:
        with AnyReader([path]) as reader:
            for name, (_, fields) in reader.typestore.fielddefs.items():
                if name.startswith("onboard_vision/"):
                    assert RELEASES["0.1.0"][name.rpartition("/")[2]] == len(fields)
                    assert own_types().fielddefs[name][1][: len(fields)] == fields


@pytest.mark.parametrize("padding", [False, True])
def test_without_definitions_old_and_new_messages_are_told_apart(padding):
    for connection, _, data, _ in released_rows():
        bare = Topic(connection.msgtype)
        new = migrate(Topic(connection.msgtype, connection.msgdef.data), data)
        for each in (data, new):  # DDS may pad a message to four bytes, with anything
            assert migrate(bare, each + b"\x07" * (-len(each) % 4) * padding) == new
        with pytest.raises(BadFrameError, match="newer release"):
            migrate(bare, new + bytes(range(1, 9)))


def test_statuses_without_causes_and_tracks_without_the_nearest_range_need_no_definitions():
    with AnyReader([Path(__file__).parents[1] / "dare" / "statuses_without_causes.mcap"]) as reader:
        wanted = [each for each in reader.connections if each.topic.endswith(("status", "tracks"))]
        for connection, _, data in reader.messages(wanted):
            new = migrate(Topic(connection.msgtype), bytes(data))
            message = deserialize_message(new, kind_of(connection.msgtype))
            assert_migrated(message, reader.deserialize(data, connection.msgtype))
    assert len(wanted) == 2


def test_both_commands_rewrite_the_released_bags(tmp_path):
    rows = []
    for command, path in zip(("dare", "nao-detector"), RELEASED, strict=True):
        run(command, "upgrade-bag", path, "--output", tmp_path / path.name)
        with AnyReader([tmp_path / path.name]) as reader:
            for each in reader.connections:
                assert (
                    reader.typestore.fielddefs[each.msgtype] == own_types().fielddefs[each.msgtype]
                )
            rows += [(each.topic, time, bytes(data)) for each, time, data in reader.messages()]
    assert_holds_the_released(rows)
    assert "exists" in refusal("dare", "upgrade-bag", path, "--output", tmp_path / path.name)


@pytest.mark.parametrize("mode", [CompressionMode.NONE, CompressionMode.MESSAGE])
def test_a_humble_bag_is_rewritten_with_its_other_topics_and_qos(tmp_path, mode):
    upgrade_bag(write_humble_bag(tmp_path / "old", mode), tmp_path / "new")
    rows = rows_of(tmp_path / "new")
    assert_holds_the_released(rows)
    assert ("/sonar", 5, FOREIGN) in rows
    with closing(Bag(tmp_path / "new")) as bag:
        assert {topic.qos for topic in bag.topics.values()} == {LATCHED}
    info = yaml.safe_load((tmp_path / "new/metadata.yaml").read_text())
    for each in info["rosbag2_bagfile_information"]["topics_with_message_count"][:-1]:
        topic = each["topic_metadata"]
        assert topic["type_description_hash"] == own_types().hash_rihs01(topic["type"])
    with closing(sqlite3.connect(tmp_path / "new/old.db3")) as database:
        hashes = dict(database.execute("SELECT type, type_description_hash FROM topics"))
    assert hashes.pop("boat/msg/Ping") == "RIHS01_ping"
    assert hashes == {name: own_types().hash_rihs01(name) for name in hashes}
    upgrade_bag(tmp_path / "new", tmp_path / "again")
    assert rows_of(tmp_path / "again") == rows


def test_a_compressed_bag_that_is_cut_is_copied_unpacked_up_to_the_cut(tmp_path, capsys):
    writer = Writer(tmp_path / "old", version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.FILE, CompressionFormat.ZSTD)
    with writer:
        sonar = writer.add_connection("/sonar", "boat/msg/Ping", msgdef="", rihs01="RIHS01_ping")
        for time in (1, 2):
            writer.write(sonar, time, FOREIGN * 1000)
    file = tmp_path / "old/old.mcap.zstd"
    file.write_bytes(zstd.compress(zstd.decompress(file.read_bytes())[:15_000]))
    upgrade_bag(file.parent, tmp_path / "new")
    assert "cut short; copied" in capsys.readouterr().err
    with Reader(tmp_path / "new") as reader:
        assert [time for _, time, _ in reader.messages()] == [1]


def test_an_mcap_keeps_its_publish_times_attachments_and_notes(tmp_path):
    with (tmp_path / "old.mcap").open("wb") as file:
        writer = McapWriter(file)
        writer.start("ros2")
        schema = writer.register_schema("boat/msg/Ping", "ros2idl", b"module boat {};")
        qos = {"offered_qos_profiles": LATCHED}
        writer.add_message(writer.register_channel("/sonar", "cdr", schema, qos), 5, FOREIGN, 4, 9)
        writer.add_attachment(1, 2, "rig.yaml", "text/plain", b"baseline: 0.12")
        writer.add_metadata("dive", {"site": "quarry"})
        writer.finish()
    upgrade_bag(tmp_path / "old.mcap", tmp_path / "new.mcap")
    contents = []
    for name in ("old.mcap", "new.mcap"):
        with (tmp_path / name).open("rb") as file:
            reader = make_reader(file)
            contents.append(
                [*reader.iter_messages(), *reader.iter_attachments(), *reader.iter_metadata()]
            )
    assert contents[0] == contents[1]
    assert len(contents[1]) == 3


def test_the_player_migrates_as_it_plays(ros, tmp_path):
    heard = ros.listen(msg.DiverCommand, "/diver/command")
    ros.start("bag_player", bag=write_humble_bag(tmp_path / "old"), rate=100)
    ros.wait(lambda: heard)
    assert [(each.name, list(each.numbers)) for each in heard[0].orders] == [
        ("up", [2]),
        ("photo", []),
    ]
