"""The frames that the speed and soak benchmarks play: from a recording, or made here."""

import array
import subprocess
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import Image

from dare_ros.stereo.sources import BagOptions, read_pairs
from onboard_common.arrays import Array
from onboard_common.bags.writer import bgr_to_yuyv
from onboard_common.errors import InputError
from onboard_common.sources import DropCounter, Shot, read_shots

MAX_FRAMES = 600  # they are held in memory, and played in a loop
DEFAULT_PERIOD = 10**9 // 30  # nanoseconds between frames that have no stamps
SENTENCE = "start_comm up two num_delimiter end_comm"


@dataclass(frozen=True)
class Clip:
    """A short recording in memory."""

    frames: list[tuple[Any, ...]]  # each holds one Image message, or two for a stereo camera
    period: int  # nanoseconds from one frame to the next

    def sample(self, count: int) -> list[tuple[Any, ...]]:
        """Return evenly spaced frames: `count` or a few more, or all of a shorter clip."""
        return self.frames[:: max(len(self.frames) // count, 1)]


def image_message(pixels: Array, encoding: str) -> Any:
    """Return bytes of shape (height, width, channels) as an Image message with no stamp."""
    height, width, channels = pixels.shape
    data = array.array("B", pixels.tobytes())
    return Image(height=height, width=width, encoding=encoding, step=width * channels, data=data)


def game_clip(source: Path | None) -> Clip:
    """Read a NAO camera's frames. With no source, draw two figures that cross a carpet."""
    if source:
        shots = islice(read_shots(source, DropCounter()), MAX_FRAMES)
        return _to_clip(source, [(shot,) for shot in shots])
    carpet = np.random.default_rng(0).normal((50, 130, 50), 8, (480, 640, 3)).astype(np.uint8)
    frames: list[tuple[Any, ...]] = []
    for shift in range(0, 240, 8):
        picture = carpet.copy()
        _draw_figure(picture, 80 + shift, 120)
        _draw_figure(picture, 560 - shift, 260)
        frames.append((image_message(bgr_to_yuyv(picture), "yuv422_yuy2"),))
    return Clip(frames, DEFAULT_PERIOD)


def dive_clip(source: Path | None, scratch: Path) -> Clip:
    """Read stereo pairs. With no source, render a diver who signs SENTENCE into `scratch`."""
    if source is None:
        source = scratch / "dive.mcap"
        subprocess.run(["dare", "simulate", SENTENCE, "--output", source], check=True)
    pairs = islice(read_pairs(source, DropCounter(), BagOptions()), MAX_FRAMES)
    return _to_clip(source, [(left, right) for left, right in pairs if right])


def _to_clip(source: Path, frames: list[tuple[Shot, ...]]) -> Clip:
    if len(frames) < 2:
        raise InputError(f"{source}: too few frames")
    period = np.median(np.diff([views[0].stamp or 0 for views in frames]))
    images = [
        tuple(image_message(view.frame.pixels, view.frame.encoding) for view in views)
        for views in frames
    ]
    return Clip(images, int(period) if period > 0 else DEFAULT_PERIOD)


def _draw_figure(picture: Array, x: int, y: int) -> None:
    """Draw a white robot in a blue jersey, with the centre of its head at pixel (x, y)."""
    cv2.ellipse(picture, (x, y), (24, 20), 0, 0, 360, (235, 235, 235), cv2.FILLED)
    cv2.rectangle(picture, (x - 40, y + 20), (x + 40, y + 85), (225, 225, 225), cv2.FILLED)
    cv2.rectangle(picture, (x - 24, y + 22), (x + 24, y + 70), (160, 60, 30), cv2.FILLED)
    for leg in (x - 16, x + 16):
        cv2.line(picture, (leg, y + 85), (leg, y + 160), (230, 230, 230), 24)
