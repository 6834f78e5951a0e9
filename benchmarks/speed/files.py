"""Measure both commands on a bag, a video and a folder, and measure short training runs."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.clips import Clip
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.images.image_messages import decode_message
from onboard_common.images.recording import Recorder, save_picture

HEADER = (
    "Command",
    "Input",
    "Start-up s",
    "CPU ms",
    "Baseline",
    "Algorithm",
    "Overhead",
    "MB short",
    "MB long",
)
TRAINING_HEADER = ("Command", "Images", "CPU s", "Decoding once s", "MB")
LONG_FACTOR = 10  # the long input has this many times the frames of the short one
DISTINCT_FRAMES = 20  # an input repeats these, so that the short and the long one show the same
SIDES = ("left", "right")
# A child's peak memory starts from its parent's. So this small program starts the command, and
# prints its CPU seconds and megabytes.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


@dataclass(frozen=True)
class Usage:
    """What one run of a command cost, and the lines that it printed."""

    cpu_seconds: float
    megabytes: float  # at the peak
    lines: list[str]


def command_rows(
    command: Sequence[str], clip: Clip, frames: int, scratch: Path
) -> Iterator[list[object]]:
    """Yield a row of HEADER for each kind of input.

    The command runs on `frames` frames and on ten times as many. The difference gives the time
    for one frame without the start-up.
    """
    for kind, write in (("bag", _write_bag), ("video", _write_video), ("folder", _write_folder)):
        options = ["--side-by-side"] if kind == "video" and len(clip.frames[0]) == 2 else []
        runs, baselines = [], []
        for count in (frames, LONG_FACTOR * frames):
            path = write(scratch / f"{command[0]}_{kind}_{count}", clip, count)
            runs.append(_measure(*command, path, "--jsonl", *options))
            baselines.append(_measure_baseline(kind, path))
            if path.is_file():
                path.unlink()
        extra_frames = (LONG_FACTOR - 1) * frames
        total_ms, baseline_ms = (
            1e3 * (long.cpu_seconds - short.cpu_seconds) / extra_frames
            for short, long in (runs, baselines)
        )
        algorithm_ms = mean(json.loads(line)["ms"] for line in runs[1].lines)
        overhead_ms = total_ms - baseline_ms - algorithm_ms
        start_up = runs[0].cpu_seconds - frames * total_ms / 1e3
        times = (start_up, total_ms, baseline_ms, algorithm_ms, overhead_ms)
        sizes = (f"{run.megabytes:.0f}" for run in runs)
        yield [" ".join(command), kind, *(f"{time:.2f}" for time in times), *sizes]


def training_rows(game: Clip, dare_model: str, scratch: Path) -> Iterator[list[object]]:
    """Yield a row of TRAINING_HEADER for each training command, on a small and a larger set.

    The runs are very short, so they show the cost of reading the data and exporting the model.
    """
    for pairs_per_class in (2, 20):
        signs = _render_signs(scratch / f"signs_{pairs_per_class}", pairs_per_class)
        robots = _write_robots(scratch / f"robots_{pairs_per_class}", game, 20 * pairs_per_class)
        for command, data in (
            (f"dare train --from {dare_model} --epochs 1", signs),
            ("dare train --epochs 1", signs),
            ("nao-detector train --from default --effort 0.01", robots),
        ):
            run = _measure(*command.split(), data, "--output", scratch / "model")
            shutil.rmtree(scratch / "model")
            decoding = _measure_baseline("folder", data)
            yield [
                command,
                len(list(data.rglob("*.jpg"))),
                f"{run.cpu_seconds:.0f}",
                f"{decoding.cpu_seconds:.1f}",
                f"{run.megabytes:.0f}",
            ]


def _measure(*command: object) -> Usage:
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    *lines, usage = subprocess.check_output(arguments, text=True).splitlines()
    seconds, megabytes = map(float, usage.split())
    return Usage(seconds, megabytes, lines)


def _measure_baseline(kind: str, path: Path) -> Usage:
    return _measure(sys.executable, "-m", "benchmarks.speed.baselines", kind, path)


def _repeat(clip: Clip, count: int) -> Iterator[tuple[Any, ...]]:
    """Yield `count` frames, by repeating a few from all over the clip."""
    return islice(cycle(clip.sample(DISTINCT_FRAMES)[:DISTINCT_FRAMES]), count)


def _write_bag(stem: Path, clip: Clip, count: int) -> Path:
    path = stem.with_suffix(".mcap")
    with BagWriter(path) as bag:
        for number, views in enumerate(_repeat(clip, count), 1):
            stamp = number * clip.period
            for side, image in zip(SIDES, views, strict=False):
                frame = decode_message(image)
                bag.write(f"/{side}/image", make_image(frame.pixels, frame.encoding, stamp), stamp)
    return path


def _write_video(stem: Path, clip: Clip, count: int) -> Path:
    """Write a video in which a stereo pair's views stand side by side."""
    path = stem.with_suffix(".mp4")
    with Recorder(path, 1e9 / clip.period) as video:
        for views in _repeat(clip, count):
            video.add(np.hstack([decode_message(image).bgr() for image in views]), "")
    return path


def _write_folder(folder: Path, clip: Clip, count: int) -> Path:
    for index, views in enumerate(_repeat(clip, count)):
        for side, image in zip(SIDES, views, strict=False):
            save_picture(folder / f"{index:05d}_{side}.jpg", decode_message(image).bgr())
    return folder


def _render_signs(folder: Path, pairs_per_class: int) -> Path:
    command = ["dare", "render", "--each", str(pairs_per_class), "--output", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    return folder


def _write_robots(folder: Path, game: Clip, count: int) -> Path:
    """Write a YOLO export with one made-up box in each frame, since only the cost is measured."""
    images = _write_folder(folder / "images", game, count)
    (folder / "labels").mkdir()
    for image in images.iterdir():
        (folder / "labels" / f"{image.stem}.txt").write_text("0 0.5 0.5 0.2 0.4\n")
    (folder / "data.yaml").write_text("names: [robot]\n")
    return folder
