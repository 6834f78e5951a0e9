"""Both commands on a bag, a video and a folder, short and ten times as long, and their training."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from statistics import mean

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
    "Floor",
    "Work",
    "Rest",
    "MB short",
    "MB long",
)
TRAINING_HEADER = ("Command", "Images", "CPU s", "Decoding once s", "MB")
# A child's peak starts from its parent's, so a small process starts the command and measures it.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    megabytes: float
    lines: list[str]


def _measure(*command: object) -> Usage:
    said = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)], text=True)
    *lines, last = said.splitlines()
    seconds, megabytes = map(float, last.split())
    return Usage(seconds, megabytes, lines)


def _floor(kind: str, path: Path) -> Usage:
    return _measure(sys.executable, "-m", "benchmarks.speed.floors", kind, path)


def _write(kind: str, path: Path, clip: Clip, count: int) -> Path:
    """`count` moments from all over the clip, the same few again and again."""
    moments = enumerate(islice(cycle(clip.moments[:: max(len(clip.moments) // 20, 1)][:20]), count))
    if kind == "bag":
        with BagWriter(path.with_suffix(".mcap")) as bag:
            for index, images in moments:
                stamp = (index + 1) * clip.step
                for side, image in zip(("left", "right"), images, strict=False):
                    frame = decode_message(image)
                    bag.write(
                        f"/{side}/image", make_image(frame.pixels, frame.encoding, stamp), stamp
                    )
        return path.with_suffix(".mcap")
    if kind == "video":
        with Recorder(path.with_suffix(".mp4"), 1e9 / clip.step) as video:
            for _, images in moments:
                video.add(np.hstack([decode_message(image).bgr() for image in images]), "")
        return path.with_suffix(".mp4")
    for index, images in moments:
        for side, image in zip(("left", "right"), images, strict=False):
            save_picture(path / f"{index:05d}_{side}.jpg", decode_message(image).bgr())
    return path


def command_rows(
    command: Sequence[str], clip: Clip, frames: int, scratch: Path
) -> Iterator[list[object]]:
    """Times for a frame are the slope from the short input to the long one."""
    for kind in ("bag", "video", "folder"):
        is_joined = kind == "video" and len(clip.moments[0]) == 2
        own, floor = [], []
        for count in (frames, 10 * frames):
            path = _write(kind, scratch / f"{command[0]}_{kind}_{count}", clip, count)
            own.append(_measure(*command, path, "--jsonl", *["--side-by-side"] * is_joined))
            floor.append(_floor(kind, path))
            if path.is_file():
                path.unlink()
        ms, least = (
            1e3 * (long.cpu_seconds - short.cpu_seconds) / (9 * frames)
            for short, long in (own, floor)
        )
        work = mean(json.loads(line)["ms"] for line in own[1].lines)
        times = (own[0].cpu_seconds - frames * ms / 1e3, ms, least, work, ms - least - work)
        sizes = (f"{each.megabytes:.0f}" for each in own)
        yield [" ".join(command), kind, *(f"{each:.2f}" for each in times), *sizes]


def training_rows(game: Clip, scratch: Path) -> Iterator[list[object]]:
    """Short runs, which show what reading the data and exporting cost around the steps."""
    for each in (2, 20):
        signs, robots = scratch / f"signs_{each}", scratch / f"robots_{each}"
        subprocess.run(
            ["dare", "render", "--each", str(each), "--output", signs],
            check=True,
            capture_output=True,
        )
        images = _write("folder", robots / "images", game, 20 * each)
        (robots / "labels").mkdir()
        for image in images.iterdir():
            (robots / "labels" / f"{image.stem}.txt").write_text("0 0.5 0.5 0.2 0.4\n")
        (robots / "data.yaml").write_text("names: [robot]\n")
        for command, data, count in (
            ("dare train --from default --epochs 1", signs, 40 * each),
            ("dare train --epochs 1", signs, 40 * each),
            ("nao-detector train --from default --effort 0.01", robots, 20 * each),
        ):
            own = _measure(*command.split(), data, "--output", scratch / "model")
            shutil.rmtree(scratch / "model")
            decoding = _floor("folder", data).cpu_seconds
            yield [
                command,
                count,
                f"{own.cpu_seconds:.0f}",
                f"{decoding:.1f}",
                f"{own.megabytes:.0f}",
            ]
