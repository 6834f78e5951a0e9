"""What a node would have published, as a bag with the message definitions inside."""

from pathlib import Path
from typing import Any

from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.bags.writer import BagWriter, make_header
from onboard_common.sources import Shot


class ResultBag:
    """Results keep their frame's header and recording time, to be viewed beside the source bag."""

    def __init__(self, path: Path, frames_a_second: float) -> None:
        self._path, self._rate = path, frames_a_second
        BagWriter.require_unused(path)
        self._writer: BagWriter | None = None
        self._frames = 0

    def begin_frame(self, shot: Shot) -> None:
        # Still pictures have no time of their own.
        stamp = round(self._frames * 1e9 / self._rate) if shot.stamp is None else shot.stamp
        self._header = make_header(stamp, shot.frame_id)
        self._time = stamp if shot.recorded_at is None else shot.recorded_at
        self._frames += 1

    def write(self, topic: str, name: str, **fields: Any) -> None:
        # Made at the first result, so that a mistyped input leaves no empty bag in the way.
        self._writer = self._writer or BagWriter(self._path, types=own_types())
        self._writer.write(topic, make_message(name, header=self._header, **fields), self._time)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
