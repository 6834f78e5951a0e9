"""Run both installed commands on pictures, a video and a bag.

`scripts/test-wheel` runs this in a fresh environment, so it needs neither ROS nor pytest.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from onboard_common.arrays import Array
from onboard_common.bags.writer import BagWriter, make_camera_info, make_image
from onboard_common.images.frames import find_images, read_image
from onboard_common.images.recording import Recorder
from onboard_common.images.scaling import resample

FRAMES = 4
RATE = 10  # frames a second
SIZE = (640, 480)  # pixels
FOCAL_LENGTH = 600  # pixels
DOCS = Path(__file__).parents[1] / "docs"


@dataclass(frozen=True)
class Trial:
    """A command, and the pictures in which it must find something."""

    command: tuple[str, str]
    result_key: str  # the list in its JSON lines that must not stay empty
    real_folder: str  # of pictures, below ONBOARD_VISION_DATA
    rendered_picture: str  # in docs/, for when there is no real data


TRIALS = (
    Trial(("dare", "classify"), "divers", "caddy/sample", "rendered_dive.jpg"),
    Trial(("nao-detector", "detect"), "robots", "nao/val_hard/images", "rendered_match.jpg"),
)


def load_pictures(trial: Trial) -> list[Array]:
    """Return FRAMES pictures in BGR: real ones if the data is there, and otherwise a render."""
    if data := os.environ.get("ONBOARD_VISION_DATA"):
        paths = find_images(Path(data, trial.real_folder))[:FRAMES]
    else:
        paths = [DOCS / trial.rendered_picture] * FRAMES
    return [resample(read_image(path).bgr(), SIZE) for path in paths]


def write_inputs(pictures: list[Array], folder: Path) -> list[Path]:
    """Write the pictures as a folder, a video and a bag, and return those three paths."""
    stills, video, bag = folder / "pictures", folder / "clip.mp4", folder / "run.mcap"
    for output in (stills, video):
        with Recorder(output, RATE) as recorder:
            for picture in pictures:
                recorder.add(picture, "")
    # Cameras write tags in Latin-1, and each release of PyAV treats them differently.
    video.write_bytes(video.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    with BagWriter(bag) as writer:
        for index, picture in enumerate(pictures, 1):
            stamp = index * 10**9 // RATE
            info = make_camera_info(*SIZE, FOCAL_LENGTH, 0, stamp)
            writer.write("/camera/camera_info", info, stamp)
            writer.write("/camera/image_rect", make_image(picture, "bgr8", stamp), stamp)
    return [stills, video, bag]


def try_command(trial: Trial, source: Path) -> None:
    """Exit unless every frame is answered, something is found, and all outputs are written."""
    names = {"--output": "out.mp4", "--results": "out.mcap", "--report": "out.html"}
    outputs = {flag: source.with_name(f"{source.stem}_{name}") for flag, name in names.items()}
    options = [f"{flag}={path}" for flag, path in outputs.items()]
    command = [*trial.command, str(source), "--jsonl", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    found = sum(len(line[trial.result_key]) for line in lines)
    summary = (
        f"{' '.join(trial.command)} {source.name}: "
        f"{found} {trial.result_key} in {len(lines)} frames"
    )
    is_written = all(map(Path.exists, outputs.values()))
    has_failed = done.returncode or "Warning" in done.stderr  # a library warns before it breaks
    if has_failed or len(lines) != FRAMES or not (found and is_written):
        sys.exit(f"FAILED {summary}\n{done.stderr}")
    print(summary)


def main() -> None:
    libraries = ("av", "numpy", "onnxruntime", "opencv-python-headless")
    print(", ".join(f"{name} {version(name)}" for name in libraries))
    for trial in TRIALS:
        with tempfile.TemporaryDirectory() as scratch:
            for source in write_inputs(load_pictures(trial), Path(scratch)):
                try_command(trial, source)


if __name__ == "__main__":
    main()
