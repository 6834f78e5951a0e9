"""The commands `dare evaluate` and `dare compare`.

Modules that need PyTorch are imported inside the commands, so that the others start without it.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dare_ros.cli import options
from dare_ros.signs.models import model_folder
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.dataset import Dataset, open_dataset
from dare_ros.training.recipe import Recipe, each_model
from onboard_common.cli.options import Device, Encoding, Seed
from onboard_common.errors import InputError
from onboard_common.outputs import new_output, require_unused
from onboard_common.progress import note

if TYPE_CHECKING:
    from dare_ros.training.data.splits import Split
    from dare_ros.training.evaluation.reports import Report


def evaluate(
    data: options.Data,
    model: Annotated[
        str | None, typer.Option(help="Score this model (a folder or `default`); train nothing.")
    ] = None,
    output: options.ReportOutput = None,
    as_json: options.Json = False,
    intervals: options.Intervals = None,
    split: options.SplitName = None,
    folds: options.Folds = 5,
    preset: options.PresetName = "default",
    backbone: options.BackboneName = "resnet18",
    weights: options.Weights = None,
    variant: options.VariantName = "dare",
    tree: options.TreeName = None,
    size: options.Size = None,
    head_width: options.HeadWidth = None,
    epochs: options.Epochs = None,
    device: Device = "cpu",
    seed: Seed = 0,
    left_topic: options.LeftTopic = None,
    right_topic: options.RightTopic = None,
    side_by_side: options.SideBySide = False,
    encoding: Encoding = "",
) -> None:
    """Measure how accurately a model reads the signs in labelled data.

    With --model, it scores that model. Without it, it cross-validates the training options.
    """
    from dare_ros.training.data.splits import make_split
    from dare_ros.training.evaluation.validation import score_model

    recipe = Recipe(preset, backbone, weights, variant, tree, size, head_width, epochs)
    if model and (recipe != Recipe() or split not in (None, "given")):
        raise InputError("--model trains nothing: leave out --split and the recipe's options")
    if output:
        require_unused(output)
    bag_options = BagOptions(left_topic, right_topic, encoding, side_by_side)
    with open_dataset(data, intervals or [], bag_options) as dataset:
        if model:
            _show_report(score_model(model_folder(model), dataset), output, as_json)
        else:
            recipes = [replace(recipe, device=device, seed=seed)]
            _cross_validate(
                recipes, dataset, make_split(dataset, split, folds, seed), output, as_json
            )


def compare(
    data: options.Data,
    output: options.ReportOutput = None,
    as_json: options.Json = False,
    intervals: options.Intervals = None,
    split: options.SplitName = None,
    folds: options.Folds = 5,
    preset: options.PresetName = "paper",
    backbones: options.Backbones = None,
    weights: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BACKBONE=FILE", help="Pretrained weights, instead of a download; repeatable."
        ),
    ] = None,
    variants: options.Variants = None,
    trees: Annotated[
        list[str] | None,
        typer.Option(
            "--tree", help="paper, flat, auto or a YAML file; repeat it to compare trees."
        ),
    ] = None,
    size: options.Size = None,
    head_width: options.HeadWidth = None,
    epochs: options.Epochs = None,
    device: Device = "cpu",
    seed: Seed = 0,
    left_topic: options.LeftTopic = None,
    right_topic: options.RightTopic = None,
    side_by_side: options.SideBySide = False,
    encoding: Encoding = "",
) -> None:
    """Cross-validate several models on the same folds.

    By default these are the nine models of the DARE paper's Table IV.
    """
    from dare_ros.training.data.splits import make_split

    # If the `train` extra is missing, this says so before any data is read.
    import_module("dare_ros.training.evaluation.validation")
    base = Recipe(preset, size=size, head_width=head_width, epochs=epochs, device=device, seed=seed)
    recipes = _with_weights(each_model(base, backbones, variants, trees), weights or [])
    if output:
        require_unused(output)
    bag_options = BagOptions(left_topic, right_topic, encoding, side_by_side)
    with open_dataset(data, intervals or [], bag_options) as dataset:
        _cross_validate(recipes, dataset, make_split(dataset, split, folds, seed), output, as_json)


def _with_weights(recipes: list[Recipe], arguments: list[str]) -> list[Recipe]:
    """Return the recipes with the weight files that `--weights BACKBONE=FILE` gives them."""
    assignments = (argument.partition("=") for argument in arguments)
    files = {backbone: Path(file).expanduser() for backbone, _, file in assignments}
    if unused := set(files) - {recipe.backbone for recipe in recipes}:
        raise InputError(
            f"--weights {min(unused)}: write BACKBONE=FILE, for a backbone that is compared"
        )
    return [replace(recipe, weights=files.get(recipe.backbone)) for recipe in recipes]


def _cross_validate(
    recipes: list[Recipe], data: Dataset, split: "Split", output: Path | None, as_json: bool
) -> None:
    """Cross-validate the recipes and show the report."""
    from dare_ros.training.evaluation.validation import compare_recipes

    job: list[object] = [data.fingerprint, split.name, *(recipe.identity() for recipe in recipes)]
    with _work_folder(output, job) as work:
        _show_report(compare_recipes(recipes, data, split, work), output, as_json)


@contextmanager
def _work_folder(output: Path | None, job: list[object]) -> Iterator[Path]:
    """Yield a folder for finished folds. Only with an `output` does it outlast an interruption."""
    from onboard_common.training.checkpoints import checkpoint_folder

    if output:
        with checkpoint_folder(output, job) as folder:
            yield folder
    else:
        with tempfile.TemporaryDirectory(prefix="dare-") as scratch:
            yield Path(scratch)


def _show_report(report: "Report", output: Path | None, as_json: bool) -> None:
    """Print the report, and also write its files if there is an `output` folder."""
    print(report.as_json() if as_json else report.as_text())
    if output:
        with new_output(output) as folder:
            report.write(folder)
        note(f"wrote {output}")
