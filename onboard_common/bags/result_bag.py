"""Save what the nodes would have published as a bag, for the option `--results`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onboard_common.bags.overlays import make_overlay
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.writer import BagWriter, make_header
from onboard_common.images.drawing import Mark
from onboard_common.sources import Shot


class ResultBag:
    """A new bag of results. Call `begin_frame`, and then write that frame's messages.

    Each message gets its frame's header and recording time, so that a viewer can show this bag and
    the source bag together. Still pictures are given times at `fps`.
    """

    def __init__(self, path: Path, fps: float) -> None:
        self._bag = BagWriter(path)
        self._fps = fps
        self._frames = 0

    def begin_frame(self, shot: Shot) -> None:
        """Make `shot` the frame that the following messages belong to."""
        stamp = round(self._frames * 1e9 / self._fps) if shot.stamp is None else shot.stamp
        self._header = make_header(stamp, shot.frame_id)
        self._time = stamp if shot.recorded_at is None else shot.recorded_at
        self._height = shot.frame.height
        self._frames += 1

    def write(self, topic: str, name: str, **fields: Any) -> None:
        """Write a message of our type `name`, with these fields and the frame's header."""
        self._bag.write(topic, make_message(name, header=self._header, **fields), self._time)

    def write_overlay(self, topic: str, marks: Sequence[Mark], lines: Sequence[str]) -> None:
        """Write boxes and lines of text for Foxglove to draw on the frame."""
        overlay = make_overlay(self._header.stamp, self._height, marks, lines)
        self._bag.write(topic, overlay, self._time)

    def __enter__(self) -> "ResultBag":
        return self

    def __exit__(self, *error: Any) -> None:
        self._bag.__exit__(*error)
