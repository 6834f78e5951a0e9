"""Prepare the copy of one storage file for `upgrade.py`, which then writes the messages.

Everything else in the file is copied here. Our message types get today's definitions and hashes.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mcap.opcode import Opcode
from mcap.records import Attachment, Metadata
from mcap.writer import CompressionType, Writer

from onboard_common.bags.formats.mcap_file import McapFile
from onboard_common.bags.formats.mcap_records import MESSAGE_HEADER, parse_record
from onboard_common.bags.formats.records import DamageError, Topic
from onboard_common.bags.formats.sqlite_file import SqliteFile
from onboard_common.bags.formats.storage import StorageFile, plain_name
from onboard_common.bags.migration import is_own
from onboard_common.bags.own_messages import own_types
from onboard_common.errors import InputError


class MessageToCopy(NamedTuple):
    """A stored message, and a function that puts new data in its place in the copy."""

    topic: Topic
    data: bytes
    write: Callable[[bytes], object]


def begin_copy(file: StorageFile, target: Path) -> AbstractContextManager[Iterator[MessageToCopy]]:
    """Create `target` without any messages. The `with` block gets the messages to write."""
    if isinstance(file.storage, McapFile):
        return _copy_mcap(file.storage, target)
    if isinstance(file.storage, SqliteFile):
        return _copy_sqlite(file.storage, target)
    raise InputError(f"{file.path}: a ROS 1 bag holds none of our messages")


def upgrade_metadata(text: str) -> str:
    """Return rosbag2's YAML metadata with today's type hashes, for files that are not compressed.

    Text that is not such metadata is returned as it is.
    """
    try:
        document = yaml.safe_load(text)
        info = document.get("rosbag2_bagfile_information", document)
        for entry in info["topics_with_message_count"]:
            topic = entry["topic_metadata"]
            _update_hash(topic, "type_description_hash", topic["type"])
        if str(info.get("compression_mode")).lower() == "file":
            info["compression_mode"] = info["compression_format"] = ""
        info["relative_file_paths"] = [plain_name(Path(n)) for n in info["relative_file_paths"]]
        for file in info.get("files", []):
            file["path"] = plain_name(Path(file["path"]))
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        return text
    return yaml.safe_dump(document, sort_keys=False)


def _update_hash(fields: dict[str, Any], key: str, type_name: str) -> None:
    """If the type is ours and `fields` holds its hash under `key`, put today's hash there."""
    if is_own(Topic(type_name)) and fields.get(key):
        fields[key] = own_types().hash_rihs01(type_name)


def _definition(type_name: str) -> str:
    return own_types().generate_msgdef(type_name, ros_version=2)[0]


@contextmanager
def _copy_mcap(source: McapFile, target: Path) -> Iterator[Iterator[MessageToCopy]]:
    def messages() -> Iterator[MessageToCopy]:
        for channel, time, record in source.message_records(source.channels):
            _, sequence, _, publish_time = MESSAGE_HEADER.unpack_from(record)
            write = partial(
                writer.add_message,
                new_ids[channel],
                time,
                publish_time=publish_time,
                sequence=sequence,
            )
            yield MessageToCopy(topics[channel], record[MESSAGE_HEADER.size :], write)

    topics = {key: source.describe(channel) for key, channel in source.channels.items()}
    with target.open("wb") as file:
        compression = CompressionType.ZSTD if source.is_compressed else CompressionType.NONE
        writer: Any = Writer(file, compression=compression)
        writer.start("ros2")
        new_ids = _copy_mcap_channels(source, writer)
        yield messages()
        _copy_mcap_extras(source, writer)
        writer.finish()


def _copy_mcap_channels(source: McapFile, writer: Any) -> dict[int, int]:
    """Copy the schemas and channels. Return each channel's id in the copy, by its old id."""
    schema_ids = {}
    for key, schema in source.schemas.items():
        encoding, data = schema.encoding, schema.data
        if is_own(Topic(schema.name)):
            encoding, data = "ros2msg", _definition(schema.name).encode()
        schema_ids[key] = writer.register_schema(schema.name, encoding, data)
    channel_ids = {}
    for key, channel in source.channels.items():
        metadata = dict(channel.metadata)
        _update_hash(metadata, "topic_type_hash", source.describe(channel).type_name)
        channel_ids[key] = writer.register_channel(
            channel.topic, channel.message_encoding, schema_ids.get(channel.schema_id, 0), metadata
        )
    return channel_ids


def _copy_mcap_extras(source: McapFile, writer: Any) -> None:
    """Copy the attachments and the metadata records that are not damaged."""
    for opcode, content in source.attachments_and_metadata():
        with suppress(DamageError):
            if opcode == Opcode.ATTACHMENT:
                writer.add_attachment(**vars(parse_record(Attachment, content)))
            else:
                record = parse_record(Metadata, content)
                if text := record.metadata.get("serialized_metadata"):
                    record.metadata["serialized_metadata"] = upgrade_metadata(text)
                writer.add_metadata(record.name, record.metadata)


@contextmanager
def _copy_sqlite(source: SqliteFile, target: Path) -> Iterator[Iterator[MessageToCopy]]:
    def insert(topic_id: int, time: int, data: bytes) -> None:
        statement = "INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)"
        copy.execute(statement, (topic_id, time, data))

    with closing(source.connect()) as original, closing(sqlite3.connect(target)) as copy:
        _copy_sqlite_tables(original, copy)
        yield (
            MessageToCopy(source.topics_by_id[topic_id], data, partial(insert, topic_id, time))
            for topic_id, time, data in source.message_rows(source.topics_by_id)
        )
        copy.commit()


def _copy_sqlite_tables(original: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """Create every table and index, and fill all tables but `messages`."""
    original.row_factory = sqlite3.Row
    query = "SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'"
    for kind, table, creation in original.execute(query).fetchall():
        copy.execute(creation)
        if kind == "table" and table != "messages":
            for row in original.execute(f'SELECT * FROM "{table}"'):
                cells = [*_upgrade_row(dict(row)).values()]
                copy.execute(f'INSERT INTO "{table}" VALUES ({",".join("?" * len(row))})', cells)


def _upgrade_row(row: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a row of the table `topics`, `message_definitions` or `metadata`."""
    type_name = row.get("type") or row.get("topic_type") or ""
    _update_hash(row, "type_description_hash", type_name)
    if is_own(Topic(type_name)) and "encoded_message_definition" in row:
        row |= {"encoding": "ros2msg", "encoded_message_definition": _definition(type_name)}
    if "metadata" in row:
        row["metadata"] = upgrade_metadata(row["metadata"])
    return row
