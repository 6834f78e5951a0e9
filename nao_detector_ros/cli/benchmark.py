"""`nao-detector benchmark`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from nao_detector_ros.cli.options import Model, Topic
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.evaluation.timing import time_stages, with_made_up_proposals
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame
from onboard_common.sources import DropCounter, read_shots
from onboard_common.tables import markdown_table

MAX_FRAMES = 200  # of the user's input, which are kept in memory
USUAL_PROPOSALS = 3  # made up for the plain frame, in which there is nothing to find
WORST_CASE_SHARE = 0.25  # of the runs, since a frame at the cap of proposals is slow


def benchmark(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[INPUT]", help="Your own frames: an image, a folder, a video or a bag."
        ),
    ] = None,
    model: Model = "default",
    runs: Annotated[int, typer.Option(min=1, max=10**6, help="How many frames to time.")] = 1000,
    topic: Topic = None,
    xnor: Annotated[
        bool, typer.Option("--xnor", help="Time XNOR layers against float ones instead.")
    ] = False,
) -> None:
    """Time each stage of the detector on one thread of this CPU."""
    if xnor:
        from nao_detector_ros.training.paper.xnor_speed import layer_speed_table

        print(layer_speed_table())
        return
    detector = Detector(model)
    frames = _read_frames(source, topic) if source else _plain_frames()
    usual = detector if source else with_made_up_proposals(detector, USUAL_PROPOSALS)
    times = time_stages(usual, frames, runs)
    times["total"] = np.sum(list(times.values()), 0)
    cap = detector.manifest.proposer.max_proposals
    worst_runs = int(WORST_CASE_SHARE * runs) + 1
    worst = time_stages(with_made_up_proposals(detector, cap), frames, worst_runs)
    times[f"total at the cap of {cap} proposals"] = np.sum(list(worst.values()), 0)
    rows = [
        [name, f"{np.median(ms):.3f}", f"{np.percentile(ms, 99):.3f}"] for name, ms in times.items()
    ]
    print(markdown_table(["Stage", "Median ms", "p99 ms"], rows))


def _read_frames(source: Path, topic: str | None) -> list[Frame]:
    frames = [shot.frame for shot in islice(read_shots(source, DropCounter(), topic), MAX_FRAMES)]
    if not frames:
        raise InputError(f"{source}: no readable frames")
    print(f"{len(frames)} frames of {frames[0].width}x{frames[0].height} {frames[0].encoding}")
    return frames


def _plain_frames() -> list[Frame]:
    print(
        f"a plain 640x480 yuyv frame with {USUAL_PROPOSALS} made-up proposals; give INPUT to "
        "time your own"
    )
    return [Frame(np.full((480, 640, 2), 100, np.uint8), "yuyv")]
