"""The arguments and options that several `nao-detector` commands take.

Each is a type annotation for a parameter of a typer command.
"""

import re
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from nao_detector_ros.field.sizes import ObjectSizes
from onboard_common.cli.options import CAMERA_PANEL
from onboard_common.errors import InputError, first_problem

GAME_PANEL = "The teams and their robots"
FIELD_PANEL = "Two cameras, and the field list"

Model = Annotated[
    str, typer.Option(help="A model folder, or a shipped model: default, fast or scanlines.")
]
Topic = Annotated[
    str | None,
    typer.Option(help="Read only this image topic of the bag.", rich_help_panel=CAMERA_PANEL),
]
GroundFrame = Annotated[
    str,
    typer.Option(
        help="The frame in the bag's /tf in which to give positions.", rich_help_panel=CAMERA_PANEL
    ),
]
CameraFrame = Annotated[
    str,
    typer.Option(
        help="The camera's optical frame in the bag's /tf.",
        show_default="the image's frame_id",
        rich_help_panel=CAMERA_PANEL,
    ),
]
CameraTopic = Annotated[
    str | None,
    typer.Option(
        help="That camera's image topic.",
        show_default="found by its name",
        rich_help_panel=FIELD_PANEL,
    ),
]
OpticalFrame = Annotated[
    str,
    typer.Option(
        help="That camera's optical frame in the bag's /tf.",
        show_default="the image's frame_id",
        rich_help_panel=FIELD_PANEL,
    ),
]
OdomFrame = Annotated[
    str,
    typer.Option(
        help="The frame in the bag's /tf that is fixed to the field.", rich_help_panel=FIELD_PANEL
    ),
]
RobotHeight = Annotated[
    float,
    typer.Option(
        metavar="METRES",
        help="The robots' standing height. If they differ, give the shortest.",
        rich_help_panel=GAME_PANEL,
    ),
]
TallestRobotHeight = Annotated[
    float,
    typer.Option(
        metavar="METRES",
        help="The tallest robot's height, if the robots differ.",
        show_default=False,
        rich_help_panel=GAME_PANEL,
    ),
]
Data = Annotated[Path, typer.Argument(help="Labelled frames, exported as YOLO or COCO.")]
RobotClass = Annotated[
    str | None,
    typer.Option(
        help="The names or numbers of the classes that are robots, separated by commas.",
        show_default="robot or nao",
    ),
]
Mesh = Annotated[
    Path | None,
    typer.Option(
        exists=True, dir_okay=False, help="B-Human's NaoV6H25.rsi3, from which robots are rendered."
    ),
]
Cache = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="Keeps renders and DINOv2's features for later runs."),
]
ReportOutput = Annotated[Path, typer.Option("--output", help="A new folder for the results.")]


def checked_sizes(**options: float) -> ObjectSizes:
    """Return the sizes that these options give. Raises InputError if one is impossible."""
    try:
        return ObjectSizes(**options)
    except ValidationError as error:
        problem = first_problem(error)
        raise InputError(re.sub("|".join(options), _as_flag, problem)) from None


def _as_flag(name: re.Match[str]) -> str:
    return f"--{name[0].replace('_', '-')}"
