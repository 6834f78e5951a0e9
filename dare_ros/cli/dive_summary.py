"""What `dare classify` prints about a recording when it has read all of it."""

from collections import Counter
from collections.abc import Iterable

from dare_ros.dive_log import DiveLog
from dare_ros.divers.findings import Diver
from onboard_common.cli.timeline import Timeline, timed_line
from onboard_common.progress import printable

MAX_GAP = 3.0  # seconds out of view after which a diver who returns gets a new line


def message_lines(log: DiveLog) -> list[str]:
    """List only the messages, commands and refusals. This follows the lines for each frame."""
    lines = [timed_line(entry.seconds, entry.describe("confirmed")) for entry in log.entries]
    return [*lines, f"commands: {log.commands}"]


class DiveSummary:
    """Remembers which divers were in view and which signs they held."""

    def __init__(self) -> None:
        self._timeline = Timeline(MAX_GAP)
        self._track_ids: set[int] = set()
        self._signs: Counter[str] = Counter()
        self._looked_for_divers = False

    def add_divers(self, seconds: float, divers: Iterable[Diver]) -> None:
        """Note the divers of one frame, at `seconds` from the recording's start."""
        self._looked_for_divers = True
        for diver in divers:
            if diver.track_id:
                self._track_ids.add(diver.track_id)
                name = f"diver {diver.track_id}"
                self._timeline.see(seconds, diver.track_id, name, diver.position.range)

    def add_sign(self, label: str) -> None:
        self._signs[label] += 1

    def finish(self, log: DiveLog) -> list[str]:
        """Return the divers and the log's entries in time order, followed by the totals."""
        for entry in log.entries:
            self._timeline.add(entry.seconds, entry.describe("confirmed later"))
        signs = ", ".join(
            f"{label} ({count} times)" if count > 1 else label
            for label, count in self._signs.items()
        )
        totals = f"refusals: {log.refusals}, commands: {log.commands}"
        if self._looked_for_divers:
            totals = f"divers tracked: {len(self._track_ids)}, {totals}"
        return [*self._timeline.lines(), printable(f"signs read: {signs or '-'}"), totals]
