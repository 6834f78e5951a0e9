"""Read a bag's sqlite3 file, whole or cut short.

rosbags' own reader ignores the write-ahead log, where a power cut leaves the last messages.
"""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from onboard_common.bags.formats.records import CUT_SHORT, DamageError, RawMessage, Topic
from onboard_common.bags.formats.sqlite_pages import MessageRow, PageScanner


class SqliteFile:
    """One sqlite3 file of rosbag2. It implements `Storage`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(self.connect()) as database:
            self._page_size: int = database.execute("PRAGMA page_size").fetchone()[0]
            self.end_time = _read_end_time(database)
            definitions = _read_definitions(database)
            database.row_factory = sqlite3.Row
            rows = [dict(row) for row in database.execute("SELECT * FROM topics")]
        self.topics_by_id = {
            row["id"]: Topic(
                row["type"], definitions.get(row["type"], ""), row.get("offered_qos_profiles", "")
            )
            for row in rows
        }
        self._names = {row["id"]: row["name"] for row in rows}
        self.topics = {name: self.topics_by_id[key] for key, name in self._names.items()}

    def connect(self) -> sqlite3.Connection:
        """Open the database for reading. The caller closes it."""
        # An immutable database needs no write access to its folder, but its log is ignored.
        has_log = self._path.with_name(f"{self._path.name}-wal").is_file()
        mode = "mode=ro" if has_log else "immutable=1"
        database = sqlite3.connect(f"{self._path.absolute().as_uri()}?{mode}", uri=True)
        # With this setting, SQLite opens a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema=ON")
        return database

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        wanted = [key for key, name in self._names.items() if name in topics]
        return ((self._names[key], time, data) for key, time, data in self.message_rows(wanted))

    def message_rows(self, topic_ids: Collection[int]) -> Iterator[MessageRow]:
        """Yield the messages of these topics in time order. After a cut, raise DamageError."""
        if not self._is_whole():
            with self._path.open("rb") as file:
                yield from PageScanner(file, self._page_size).messages(topic_ids)
            raise DamageError(CUT_SHORT)
        try:
            with closing(self.connect()) as database:
                yield from database.execute(
                    "SELECT topic_id, timestamp, CAST(data AS BLOB) FROM messages "
                    f"WHERE topic_id IN ({','.join('?' * len(topic_ids))}) ORDER BY timestamp",
                    list(topic_ids),
                )
        except sqlite3.DatabaseError as error:
            raise DamageError(str(error)) from None

    def _is_whole(self) -> bool:
        """Return whether SQLite itself can reach every message."""
        with suppress(sqlite3.DatabaseError), closing(self.connect()) as database:
            database.execute("PRAGMA writable_schema=OFF")
            database.execute("SELECT count(topic_id) FROM messages")
            return self._path.stat().st_size % self._page_size == 0
        return False


def _read_end_time(database: sqlite3.Connection) -> int:
    try:
        (time,) = database.execute("SELECT max(timestamp) FROM messages").fetchone()
    except sqlite3.DatabaseError:  # a cut file may have lost its index
        return 0
    return time if isinstance(time, int) else 0


def _read_definitions(database: sqlite3.Connection) -> dict[str, str]:
    """Return the .msg text of each message type, by the type's name."""
    try:
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        return dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
    except sqlite3.OperationalError:  # Humble stores no definitions
        return {}
