"""The arguments and options that both `dare` and `nao-detector` take.

Each is a type annotation for a parameter of a typer command. Unless the annotation names the flag,
typer derives it from the parameter's name.
"""

import math
from pathlib import Path
from typing import Annotated

import typer

from onboard_common.geometry.calibration import MAX_FOV, MIN_FOV
from onboard_common.geometry.camera_topics import ImageKind

# The headings under which `--help` groups the options.
OUTPUT_PANEL = "What to print and write"
CAMERA_PANEL = "How to read the camera"


def _refuse_nan(value: float | None) -> float | None:
    """Reject NaN, which would pass an option's minimum and maximum."""
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not a number")
    return value


# Reading frames.

Source = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A bag, a video, a picture, or a folder or zip file of pictures."
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Accept results from this score.", show_default="the model's"),
]
FrameRate = Annotated[
    float | None,
    typer.Option(
        min=0.1,
        max=240,
        callback=_refuse_nan,
        help="The frame rate of the video that --output writes. It is also assumed for pictures, "
        "and is required for a stream that states no rate, such as some .h264 files. Of a webcam, "
        "at most this many frames a second are read.",
        show_default="10 for dare, 30 for nao-detector",
        rich_help_panel=CAMERA_PANEL,
    ),
]
FieldOfView = Annotated[
    float | None,
    typer.Option(
        min=MIN_FOV,
        max=MAX_FOV,
        callback=_refuse_nan,
        metavar="DEGREES",
        help="The camera's horizontal field of view. Give it if the input has no CameraInfo.",
        rich_help_panel=CAMERA_PANEL,
    ),
]
KindOfImage = Annotated[
    ImageKind,
    typer.Option(
        help="Whether a bag's images are raw or rectified. `auto` decides by the topic's name.",
        rich_help_panel=CAMERA_PANEL,
    ),
]
Encoding = Annotated[
    str,
    typer.Option(
        help="Decode a bag's images with this encoding, if their driver labels them wrongly.",
        rich_help_panel=CAMERA_PANEL,
    ),
]

# Printing and writing results.

Jsonl = Annotated[
    bool,
    typer.Option(
        "--jsonl", help="Print one line of JSON for each frame.", rich_help_panel=OUTPUT_PANEL
    ),
]
EachFrame = Annotated[
    bool,
    typer.Option(
        "--each-frame",
        help="Print one line of text for each frame of a bag or video, in place of the summary.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Annotations = Annotated[
    Path | None,
    typer.Option(
        "--output",
        help="Draw the results on the frames, and save them as a video, a picture or a folder.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Results = Annotated[
    Path | None,
    typer.Option(
        help="Save what the nodes would publish as a new bag: NAME.mcap, or a folder.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
ReviewPage = Annotated[
    Path | None,
    typer.Option(
        metavar="PAGE.html",
        help="Save a web page with a timeline of what was seen.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]

# Checking a rig.

BagPath = Annotated[Path, typer.Argument(metavar="BAG", help="A short recording of the cameras.")]
Seconds = Annotated[
    float, typer.Option(min=0.1, help="How many seconds to read, from each camera's first frame.")
]

# Training.

ModelOutput = Annotated[Path, typer.Option("--output", help="The model folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing model folder.")]
Effort = Annotated[
    float,
    typer.Option(min=0.0001, max=100, help="Multiply the usual number of training steps by this."),
]
Device = Annotated[str, typer.Option(help="Where to train: cpu, cuda or cuda:N.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of every random choice.")]
Credits = Annotated[
    list[str] | None,
    typer.Option("--credit", help="Credit a source of data in the model's manifest. Repeatable."),
]
