"""The `dare simulate` and `dare render` commands, which make input without a camera."""

from pathlib import Path
from typing import Annotated

import typer

from onboard_common.cli.options import Seed
from onboard_common.outputs import new_output


def simulate(
    sentence: Annotated[
        str, typer.Argument(help="CADDIAN signs with spaces between. They need not be grammatical.")
    ],
    output: Annotated[Path, typer.Option(help="The bag to write: NAME.mcap, or a folder.")],
    rate: Annotated[float, typer.Option(min=1, max=60, help="Stereo pairs per second.")] = 10,
    distance: Annotated[
        float, typer.Option(min=0.9, max=2.7, help="Metres from the camera to the hands.")
    ] = 1.3,
    seed: Seed = 0,
) -> None:
    """Render a stereo bag in which a diver signs the sentence that you give."""
    from dare_ros.simulation.dive import Dive

    dive = Dive(sentence.lower().replace(",", " ").split(), seed, distance)
    dive.write(output, rate)
    print(f"wrote {output}: {dive.seconds:.1f} s of rendered dive")


def render(
    output: Annotated[Path, typer.Option(help="The new folder to write.")],
    each: Annotated[int, typer.Option(min=1, max=10000, help="Stereo pairs per class.")] = 50,
    seed: Seed = 0,
) -> None:
    """Render labelled stereo pairs to train or evaluate on.

    The pairs cover all 20 classes, and come with boxes around the hands.
    """
    from dare_ros.simulation.stills import write_stills

    with new_output(output) as folder:
        write_stills(folder, each, seed)
    print(f"wrote {output}")
