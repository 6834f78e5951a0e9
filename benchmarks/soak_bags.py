"""Peak memory of both commands on a bag, and on one ten times longer."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.soak_frames import Clip, dive_clip, game_clip
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.errors import InputError
from onboard_common.tables import markdown_table

# A child's peak starts from its parent's, so a small process starts the command and measures it.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _write_bag(path: Path, clip: Clip, frames: int) -> None:
    with closing(BagWriter(path)) as bag:
        for index, images in zip(range(frames), itertools.cycle(clip.moments)):
            stamp = (index + 1) * clip.step
            for side, image in zip(("left", "right"), images, strict=False):
                pixels = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, -1)
                bag.write(f"/{side}/image", make_image(pixels, image.encoding, stamp), stamp)


def _peak_megabytes(command: Sequence[str], clip: Clip, frames: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        bag = Path(scratch) / "frames.mcap"
        _write_bag(bag, clip, frames)
        arguments = [str(bag), "--jsonl", "--results", f"{scratch}/results.mcap"]
        kilobytes = subprocess.check_output([sys.executable, "-c", _MEASURE, *command, *arguments])
    return int(kilobytes) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=300, help="of the shorter bag")
    parser.add_argument("--game", type=Path, help="a NAO's bag or frames, instead of drawn ones")
    parser.add_argument("--dive", type=Path, help="a stereo bag, instead of a simulated one")
    parser.add_argument("--dare-model")
    arguments = parser.parse_args()
    model = ["--model", arguments.dare_model] if arguments.dare_model else []
    counts = (arguments.frames, 10 * arguments.frames)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            runs = (
                (["nao-detector", "detect"], game_clip(arguments.game)),
                (["dare", "classify", *model], dive_clip(arguments.dive, Path(scratch))),
            )
    except InputError as error:
        sys.exit(f"error: {error}")
    rows = [
        [" ".join(command[:2]), *(f"{_peak_megabytes(command, clip, n):.1f}" for n in counts)]
        for command, clip in runs
    ]
    print(markdown_table(["Command", *(f"Peak MB, {count} frames" for count in counts)], rows))


if __name__ == "__main__":
    main()
