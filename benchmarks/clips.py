"""The frames that the benchmarks play: from a bag, or made here."""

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
SENTENCE = "start_comm up two num_delimiter end_comm"
DEFAULT_STEP = 10**9 // 30


@dataclass(frozen=True)
class Clip:
    moments: list[tuple[Any, ...]]  # an Image from each of the camera's views
    step: int  # nanoseconds between their stamps


def _image(pixels: Array, encoding: str) -> Any:
    height, width, channels = pixels.shape
    data = array.array("B", pixels.tobytes())
    return Image(height=height, width=width, encoding=encoding, step=width * channels, data=data)


def _clip(source: Path, moments: list[tuple[Shot, ...]]) -> Clip:
    if len(moments) < 2:
        raise InputError(f"{source}: too few frames")
    step = np.median(np.diff([shots[0].stamp or 0 for shots in moments]))
    images = [
        tuple(_image(shot.frame.pixels, shot.frame.encoding) for shot in shots) for shots in moments
    ]
    return Clip(images, int(step) if step > 0 else DEFAULT_STEP)


def game_clip(source: Path | None) -> Clip:
    """By default, white figures that cross a carpet, in the NAO's YUYV."""
    if source:
        shots = islice(read_shots(source, DropCounter()), MAX_FRAMES)
        return _clip(source, [(shot,) for shot in shots])
    carpet = np.random.default_rng(0).normal((50, 130, 50), 8, (480, 640, 3)).astype(np.uint8)
    moments: list[tuple[Any, ...]] = []
    for shift in range(0, 240, 8):
        picture = carpet.copy()
        for x, y in ((80 + shift, 120), (560 - shift, 260)):
            cv2.ellipse(picture, (x, y), (24, 20), 0, 0, 360, (235, 235, 235), cv2.FILLED)
            cv2.rectangle(picture, (x - 40, y + 20), (x + 40, y + 85), (225, 225, 225), cv2.FILLED)
            cv2.rectangle(picture, (x - 24, y + 22), (x + 24, y + 70), (160, 60, 30), cv2.FILLED)
            for leg in (x - 16, x + 16):
                cv2.line(picture, (leg, y + 85), (leg, y + 160), (230, 230, 230), 24)
        moments.append((_image(bgr_to_yuyv(picture), "yuv422_yuy2"),))
    return Clip(moments, DEFAULT_STEP)


def dive_clip(source: Path | None, scratch: Path) -> Clip:
    """By default, a simulated diver who signs one command."""
    if source is None:
        source = scratch / "dive.mcap"
        subprocess.run(["dare", "simulate", SENTENCE, "--output", source], check=True)
    pairs = islice(read_pairs(source, DropCounter(), BagOptions()), MAX_FRAMES)
    return _clip(source, [(left, right) for left, right in pairs if right])
