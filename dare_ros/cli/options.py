"""The arguments and options that several `dare` commands take.

Those that `nao-detector` takes too are in `onboard_common.cli.options`.
"""

from pathlib import Path
from typing import Annotated

import typer

from dare_ros.training.recipe import Preset, SplitKind, Variant
from onboard_common.cli.options import CAMERA_PANEL

# Running a model.

_MODEL_HELP = "A model folder, or the name of a shipped model: default, fast or scuba."
_LANGUAGE_HELP = "A language file, or the name of a shipped language: caddian or scuba."

Model = Annotated[str, typer.Option(help=_MODEL_HELP)]
ModelOfLanguage = Annotated[
    str, typer.Option(help=_MODEL_HELP, show_default="default, or scuba for the language scuba")
]
Threads = Annotated[
    int, typer.Option(min=1, max=64, help="How many threads the diver detector may use.")
]
LanguageFile = Annotated[
    str, typer.Option(metavar="FILE", help=_LANGUAGE_HELP, show_default="caddian")
]
LanguageOfModel = Annotated[
    str,
    typer.Option(metavar="FILE", help=_LANGUAGE_HELP, show_default="the one that the model reads"),
]
LanguageOfSentence = Annotated[
    str,
    typer.Option(metavar="FILE", help=_LANGUAGE_HELP, show_default="the one that has the signs"),
]

# Reading one camera or a stereo pair.

SourceOrWebcam = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="A bag, a video, a picture, a folder or zip file of pictures, or a webcam such as 0 "
        "or /dev/video0.",
    ),
]
LeftTopic = Annotated[
    str | None,
    typer.Option(
        help="The bag's left image topic.",
        show_default="the one with `left` in its name",
        rich_help_panel=CAMERA_PANEL,
    ),
]
RightTopic = Annotated[
    str | None,
    typer.Option(
        help="The bag's right image topic.",
        show_default="the one with `right` in its name",
        rich_help_panel=CAMERA_PANEL,
    ),
]
SideBySide = Annotated[
    bool,
    typer.Option(
        "--side-by-side",
        help="Split each image into a left and a right view.",
        rich_help_panel=CAMERA_PANEL,
    ),
]
StereoTolerance = Annotated[
    float,
    typer.Option(
        min=0,
        max=0.5,
        help="Pair a left and a right image if their stamps differ by at most this many seconds.",
        rich_help_panel=CAMERA_PANEL,
    ),
]
Mono = Annotated[
    bool,
    typer.Option(
        "--mono", help="Use one camera: read only the left view.", rich_help_panel=CAMERA_PANEL
    ),
]

# Training data.

Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        help="The CADDY data set, a folder for each class, a zip file of either, a YOLO or COCO "
        "export, or bags and videos with --intervals.",
    ),
]
Intervals = Annotated[
    list[Path] | None,
    typer.Option(
        help="A CSV file with the columns start,end,label. Give one for each bag or video, in the "
        "same order."
    ),
]

# The network and its training.

PresetName = Annotated[
    Preset,
    typer.Option(help="`default` fine-tunes the backbone. `paper` freezes it, as the paper does."),
]
BackboneName = Annotated[
    str, typer.Option(help="The backbone network: resnet18, alexnet, vgg16 or any name from timm.")
]
Weights = Annotated[
    Path | None,
    typer.Option(help="Read the backbone's pretrained weights from this file, and download none."),
]
VariantName = Annotated[
    Variant,
    typer.Option(
        help="`regular` has one view and one classifier, `mc` has two views and one classifier, "
        "and `dare` has two views and a tree of classifiers."
    ),
]
TreeName = Annotated[
    str | None,
    typer.Option(
        help="The tree of classifiers: paper, flat, auto or a YAML file.",
        show_default="paper for CADDIAN, otherwise auto",
    ),
]
Size = Annotated[
    int | None,
    typer.Option(
        min=32,
        max=1024,
        help="The side of the network's square input, in pixels.",
        show_default="the backbone's",
    ),
]
HeadWidth = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=8192,
        help="The width of each classifier's hidden layers.",
        show_default="the preset's",
    ),
]
Epochs = Annotated[
    float | None,
    typer.Option(
        min=0.001,
        max=10000,
        help="How many passes to make over the data.",
        show_default="chosen by the data's size",
    ),
]

# Evaluating and comparing.

SplitName = Annotated[
    SplitKind | None,
    typer.Option(
        help="How to split the data. `runs` keeps consecutive frames in one fold, `scenario` keeps "
        "each scenario in one fold, `plain` splits frames at random as the paper does, and `given` "
        "uses the data's own test folder.",
        show_default="given if there is a test folder, otherwise runs",
    ),
]
Folds = Annotated[
    int, typer.Option(min=2, max=100, help="The number of folds, for the splits runs and plain.")
]
Backbones = Annotated[
    list[str] | None,
    typer.Option(
        "--backbone", help="A backbone to include. Repeatable.", show_default="the paper's three"
    ),
]
Variants = Annotated[
    list[str] | None,
    typer.Option(
        "--variant",
        help="A variant to include: regular, mc or dare. Repeatable.",
        show_default="all",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
ReportOutput = Annotated[
    Path | None,
    typer.Option("--output", help="Save the tables, the JSON and the pictures in this new folder."),
]
