"""Write a recording's events as one self-contained HTML page.

A long recording has more pictures than fit in memory or on the page. So the events are kept in a
temporary SQLite database, and the pictures to show are chosen at the end.
"""

import sqlite3
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from onboard_common.outputs import Draft
from onboard_common.review.events import Event, Lane
from onboard_common.times import clock_time

MAX_BYTES = 18_000_000  # of the whole page
MAX_TEXT = 4000  # characters in one text, which is room for the longest mission
MAX_ROWS = 6  # in a lane; further events overlap
_IMG_BYTES = 50  # of HTML around each picture
_TABLES = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
CREATE TABLE events (id INTEGER PRIMARY KEY, lane, start, stop, title, tone, notes, heading, row);
CREATE TABLE tiles (id INTEGER PRIMARY KEY, event, caption, detail, tone, strip, rank, jpeg);
CREATE TABLE shown (id INTEGER PRIMARY KEY);
CREATE INDEX tiles_by_event ON tiles (event);
"""
# Choose pictures, by rank, while their running size in base64 fits. Within a rank, a multiplicative
# hash shuffles the events, so that every part of the recording keeps some pictures.
_SHOW_WHAT_FITS = f"""
INSERT INTO shown SELECT id FROM (
    SELECT id, sum((length(jpeg) + 2) / 3 * 4 + {_IMG_BYTES})
        OVER (ORDER BY rank, event * 2654435761 % 4294967296, id) AS bytes
    FROM tiles WHERE jpeg NOT NULL
) WHERE bytes <= ?
"""
_TILES = """
SELECT caption, detail, tone, strip, CASE WHEN id IN shown THEN jpeg END AS jpeg
FROM tiles WHERE event = ? ORDER BY id
"""


class Page(Draft):
    """A review page. Set its attributes and add events in any order. It is written when closed.

    Pictures are left out as needed to keep the page within MAX_BYTES.
    """

    def __init__(self, output: Path, title: str) -> None:
        super().__init__(output, is_file=True)
        self.title = title
        self.lanes: Sequence[Lane] = ()  # from the top down
        self.seconds = 0.0  # the recording's length
        self.facts: dict[str, object] = {}  # the figures at the top
        self.remarks: list[str] = []  # sentences below the figures
        self.counts: Counter[Lane] = Counter()  # the number of events in each lane

    @cached_property
    def _store(self) -> sqlite3.Connection:
        store = self.open_files.enter_context(closing(sqlite3.connect(f"{self.path}.events")))
        store.row_factory = sqlite3.Row
        store.executescript(_TABLES)
        return store

    def add(self, event: Event) -> None:
        """Store an event with its pictures."""
        self.counts[event.lane] += 1
        self.seconds = max(self.seconds, event.end)
        times = (event.lane.name, event.start, event.end)
        words = (_shorten(event.title), event.tone, "\n".join(map(_shorten, event.notes)))
        with self.writing():
            number = self._store.execute(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)",
                (*times, *words, _shorten(event.group)),
            ).lastrowid
            self._store.executemany(
                "INSERT INTO tiles VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        number,
                        _shorten(t.caption),
                        _shorten(t.detail),
                        t.tone,
                        t.strip,
                        t.rank,
                        t.jpeg,
                    )
                    for t in event.tiles
                ),
            )

    def close(self) -> None:
        """Write the page and give it its name."""
        try:
            with self.writing() as path, path.open("wb") as file:
                rows = {lane: self._stack_in_rows(lane) for lane in self.lanes}
                # Rendering once without pictures shows how much room is left for them.
                text_bytes = sum(map(len, self._render(rows)))
                self._store.execute(_SHOW_WHAT_FITS, [MAX_BYTES - text_bytes])
                file.writelines(self._render(rows))
        except BaseException:
            self.discard()
            raise
        super().close()

    def _events(self, *lanes: Lane, order: str = "start") -> sqlite3.Cursor:
        """Return the stored events of these lanes. The template calls this too."""
        query = (
            f"SELECT * FROM events WHERE lane IN ({','.join('?' * len(lanes))}) ORDER BY {order}"
        )
        return self._store.execute(f"{query}, id", [lane.name for lane in lanes])

    def _stack_in_rows(self, lane: Lane) -> int:
        """Put events that overlap in time on separate rows, and return the number of rows."""
        ends = [0.0]  # when the last event on each row ends
        for event in self._events(lane):
            row = next((row for row, end in enumerate(ends) if end <= event["start"]), len(ends))
            row = min(row, MAX_ROWS - 1)
            ends[row : row + 1] = [event["stop"]]
            self._store.execute("UPDATE events SET row = ? WHERE id = ?", (row, event["id"]))
        return len(ends)

    def _render(self, rows: dict[Lane, int]) -> Iterator[bytes]:
        """Yield the HTML piece by piece. `rows` gives each lane's number of rows."""
        import jinja2  # imported late, so that a command without a page starts sooner

        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters.update(clock=clock_time, base64=lambda data: b64encode(data).decode())
        pictures, shown = self._store.execute(
            "SELECT count(jpeg), (SELECT count(*) FROM shown) FROM tiles"
        ).fetchone()
        values: dict[str, Any] = {
            "page": self,
            "rows": rows,
            "events": self._events,
            "tiles": lambda event: self._store.execute(_TILES, [event["id"]]).fetchall(),
            "pictures": pictures,
            "shown": shown,
        }
        for text in templates.get_template("page.html.jinja").generate(values):
            yield text.encode("utf-8", "replace")  # a file's name need not be UTF-8


def _shorten(text: str) -> str:
    """Limit a text's length and make it valid UTF-8. A bag's strings may hold anything."""
    shown = text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}… (cut short)"
    return shown.encode("utf-8", "replace").decode()
