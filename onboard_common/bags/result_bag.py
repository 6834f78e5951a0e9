"""What a node would have published, as a bag with the message definitions inside."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onboard_common.bags.overlays import make_overlay
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.writer import BagWriter, make_header
from onboard_common.images.drawing import Mark
from onboard_common.sources import Shot


class ResultBag:
    """Results keep their frame's header and recording time, to be viewed beside the source bag."""

    def __init__(self, path: Path, frames_a_second: float) -> None:
        self._bag = BagWriter(path)
        self._rate, self._frames = frames_a_second, 0

    def begin_frame(self, shot: Shot) -> None:
        # Still pictures have no time of their own.
        stamp = round(self._frames * 1e9 / self._rate) if shot.stamp is None else shot.stamp
        self._header = make_header(stamp, shot.frame_id)
        self._time = stamp if shot.recorded_at is None else shot.recorded_at
        self._height = shot.frame.height
        self._frames += 1

    def write(self, topic: str, name: str, **fields: Any) -> None:
        self._bag.write(topic, make_message(name, header=self._header, **fields), self._time)

    def write_overlay(self, topic: str, marks: Sequence[Mark], lines: Sequence[str]) -> None:
        overlay = make_overlay(self._header.stamp, self._height, marks, lines)
        self._bag.write(topic, overlay, self._time)

    def __enter__(self) -> "ResultBag":
        return self

    def __exit__(self, *error: Any) -> None:
        self._bag.__exit__(*error)
