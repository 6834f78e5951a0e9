"""`dare simulate` and `dare render`."""

from pathlib import Path
from typing import Annotated

import typer

from onboard_common.cli.command_line import Seed
from onboard_common.outputs import new_output


def simulate(
    sentence: Annotated[str, typer.Argument(help="CADDIAN signs, grammatical or not.")],
    output: Annotated[Path, typer.Option(help="The bag to write: NAME.mcap, or a folder.")],
    rate: Annotated[float, typer.Option(min=1, max=60, help="Pairs a second.")] = 10,
    distance: Annotated[
        float, typer.Option(min=0.9, max=2.7, help="Metres from the camera to the hands.")
    ] = 1.3,
    seed: Seed = 0,
) -> None:
    """Render a diver who signs a sentence, as a stereo bag with CameraInfo."""
    from dare_ros.simulation.dive import Dive

    dive = Dive(sentence.lower().replace(",", " ").split(), seed, distance)
    dive.write(output, rate)
    print(f"wrote {output}: {dive.seconds:.1f} s of rendered dive")


def render(
    output: Annotated[Path, typer.Option(help="A new folder.")],
    each: Annotated[int, typer.Option(min=1, max=10000, help="Pairs of each class.")] = 50,
    seed: Seed = 0,
) -> None:
    """Render labelled pairs of all 20 classes with hand boxes, to train or evaluate on."""
    from dare_ros.simulation.stills import write_stills

    with new_output(output) as folder:
        write_stills(folder, each, seed)
    print(f"wrote {output}")
