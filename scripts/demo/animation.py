"""Make the README's animation from the videos that `make demo` leaves.

    scripts/in-env python -m scripts.demo.animation demo_output/FOLDER docs/demo.webp

The dive is on the left, at twice its speed. The upper camera's view of the match repeats on the
right.
"""

import argparse
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from onboard_common.arrays import Array

CAMERA_WIDTH = 640  # pixels; the match's video has a map to the right of this
PANEL_SIZE = (440, 330)  # pixels
FRAME_SECONDS = 0.2  # for which each frame of the animation shows
LAST_FRAME_SECONDS = 1.5  # long enough to read what was sent
DIVE_START = 5.0  # seconds; the diver only rests until then
DIVE_SPEED = 2.0
QUALITY = 35  # of WebP, from 0 to 100


def read_panels(video: Path, start: float = 0.0, speed: float = 1.0) -> list[Array]:
    """Return the camera's picture, in RGB at PANEL_SIZE, for each frame of the animation."""
    panels: list[Array] = []
    with av.open(str(video)) as container:
        for frame in container.decode(video=0):
            due = start + len(panels) * FRAME_SECONDS * speed
            if round(frame.time - due, 3) >= 0:
                picture = frame.to_ndarray(format="rgb24")[:, :CAMERA_WIDTH]
                panels.append(cv2.resize(picture, PANEL_SIZE, interpolation=cv2.INTER_AREA))
    return panels


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("videos", type=Path, help="the folder of one run of the demo")
    parser.add_argument("output", type=Path, help="the .webp file to write")
    arguments = parser.parse_args()
    dive = read_panels(arguments.videos / "dive.mp4", DIVE_START, DIVE_SPEED)
    match = read_panels(arguments.videos / "match.mp4")
    first, *others = (Image.fromarray(np.hstack(pair)) for pair in zip(dive, cycle(match)))
    seconds = [FRAME_SECONDS] * len(others) + [LAST_FRAME_SECONDS]
    first.save(
        arguments.output,
        save_all=True,
        append_images=others,
        duration=[round(1000 * each) for each in seconds],
        loop=0,
        quality=QUALITY,
    )
    print(f"wrote {arguments.output}: {arguments.output.stat().st_size / 1e3:.0f} kB")


if __name__ == "__main__":
    main()
