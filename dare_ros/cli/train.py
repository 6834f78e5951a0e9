"""`dare train`. PyTorch loads only when it is asked for."""

import json
from typing import Annotated

import typer

from dare_ros.cli import options
from dare_ros.sources import BagOptions
from dare_ros.training.dataset import open_dataset
from dare_ros.training.recipe import Precision, Recipe
from onboard_common.command_line import (
    Credits,
    Device,
    Encoding,
    ModelOutput,
    Overwrite,
    Seed,
    typed_command,
)
from onboard_common.model_folder import new_folder


def train(
    data: options.Data,
    output: ModelOutput,
    intervals: options.Intervals = None,
    preset: options.PresetName = "default",
    backbone: options.BackboneName = "resnet18",
    weights: options.Weights = None,
    variant: options.VariantName = "dare",
    tree: options.TreeName = None,
    size: options.Size = None,
    head_width: options.HeadWidth = None,
    epochs: options.Epochs = None,
    precision: Annotated[
        Precision,
        typer.Option(help="auto keeps int8 if it costs under half a point on held-back runs."),
    ] = "auto",
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
    left_topic: options.LeftTopic = None,
    right_topic: options.RightTopic = None,
    encoding: Encoding = "",
) -> None:
    """Train a diver model. An interrupted run resumes."""
    from dare_ros.training.train import train_model
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    find_device(device)
    recipe = Recipe(
        preset, backbone, weights, variant, tree, size, head_width, epochs, precision, device, seed
    )
    with (
        new_folder(output, overwrite) as draft,
        open_dataset(
            data, intervals or [], BagOptions(left_topic, right_topic, encoding)
        ) as dataset,
        checkpoint_folder(output, [recipe.identity(), dataset.fingerprint]) as work,
    ):
        manifest = train_model(recipe, dataset, draft, work)
        credits = [f"{backbone}: public pretrained weights", *(credit or [])]
        manifest.model_copy(update={"training_command": typed_command(), "credits": credits}).save(
            draft
        )
    print(
        f"wrote {output}: {manifest.precision}, threshold {manifest.threshold}, "
        f"{json.dumps(manifest.figures)}"
    )
