"""The `nao-detector simulate` command, which makes a recording without a robot."""

import math
from pathlib import Path
from typing import Annotated

import typer

from onboard_common.bags.writer import BagWriter
from onboard_common.errors import InputError


def simulate(
    output: Annotated[Path, typer.Option(help="The bag to write: NAME.mcap, or a folder.")],
    seconds: Annotated[float, typer.Option(min=1, max=30, help="The recording's length.")] = 5,
    rate: Annotated[float, typer.Option(min=1, max=30, help="Frames per second and camera.")] = 10,
) -> None:
    """Render a bag in which a NAO walks among other robots, and a ball rolls.

    The bag has both cameras, with their CameraInfo, /tf and /tf_static.
    """
    # The renderer needs numba, which takes long to import.
    from nao_detector_ros.simulation.match import DEMO_KICKS, Match
    from nao_detector_ros.simulation.recording import record

    if math.isnan(seconds * rate):
        raise InputError("--seconds and --rate must be numbers")
    with BagWriter(output) as bag:
        record(Match(kicks=DEMO_KICKS), bag, seconds, rate)
    print(f"wrote {output}: {seconds:.1f} s of rendered match")
