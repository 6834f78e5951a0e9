"""The commands `dare train`, `dare rebuild` and `dare rebuild-scuba`.

Modules that need PyTorch are imported inside the commands, so that the others start without it.
"""

import json
from pathlib import Path
from typing import Annotated

import typer

from dare_ros.cli import options
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.models import model_folder
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.dataset import open_dataset
from dare_ros.training.recipe import Precision, Recipe
from onboard_common.cli.command_line import typed_command
from onboard_common.cli.options import (
    Credits,
    Device,
    Effort,
    Encoding,
    ModelOutput,
    Overwrite,
    Seed,
)
from onboard_common.errors import InputError
from onboard_common.models.folder import new_folder

People = Annotated[
    Path | None,
    typer.Option(help="People in air for the detector, as scripts/label_people.py writes them."),
]


def train(
    data: options.Data,
    output: ModelOutput,
    intervals: options.Intervals = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Add the data's signs to this hand model: `scuba`, `default`, `fast` or a folder.",
        ),
    ] = None,
    strike_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NUMBERS",
            help="With --from: crops to leave out, by their numbers on the sheet, as 3,7,12-15.",
        ),
    ] = None,
    hands: Annotated[
        bool, typer.Option("--hands", help="Train a new hand model on the data's hand boxes.")
    ] = False,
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
        typer.Option(help="auto keeps int8 if it is faster and loses under 0.5% of accuracy."),
    ] = "auto",
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
    left_topic: options.LeftTopic = None,
    right_topic: options.RightTopic = None,
    side_by_side: options.SideBySide = False,
    encoding: Encoding = "",
) -> None:
    """Train a model of diver signs on your own labelled data.

    With --from, it teaches an existing model new signs in about a minute. Without it, it trains a
    new model. If it is interrupted, the same command resumes.
    """
    from dare_ros.training.trainers import choose_trainer
    from onboard_common.training.checkpoints import checkpoint_folder

    recipe = Recipe(
        preset=preset,
        backbone=backbone,
        weights=weights,
        variant=variant,
        tree=tree,
        size=size,
        head_width=head_width,
        epochs=epochs,
        precision=precision,
        device=device,
        seed=seed,
    )
    folder = None if start is None else model_folder(start)
    trainer = choose_trainer(recipe, folder, hands, output, strike_out or [])
    bag_options = BagOptions(left_topic, right_topic, encoding, side_by_side)
    with (
        new_folder(output, DiverManifest, overwrite) as draft,
        open_dataset(data, intervals or [], bag_options) as dataset,
        checkpoint_folder(output, [trainer.identity, dataset.fingerprint]) as work,
    ):
        if not len(dataset.trainable):
            raise InputError("the data has only a test folder, so there is nothing to train on")
        manifest = trainer.train(dataset, draft, work)
        sign_manifest(manifest, [*trainer.credits, *(credit or [])], draft)
    _print_summary(manifest, output)


def rebuild(
    photos: Annotated[
        Path,
        typer.Argument(
            help="Underwater photos with no sign. Those whose number divides by 3 never train."
        ),
    ],
    output: ModelOutput,
    divers: Annotated[
        Path | None,
        typer.Option(
            help="A YOLO or COCO export of divers, heads and hands, to train the detector on.",
            show_default="the shipped detector is kept",
        ),
    ] = None,
    people: People = None,
    effort: Effort = 1,
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Repeat the training of the shipped model `default`.

    If it is interrupted, the same command resumes.
    """
    from dare_ros.training.hand import default_model
    from onboard_common.training.checkpoints import checkpoint_folder

    backgrounds = default_model.training_photos(photos)
    job = default_model.RebuildJob(backgrounds, divers, people, effort, seed, device)
    with (
        new_folder(output, DiverManifest, overwrite) as draft,
        checkpoint_folder(output, [job.photos, divers, people, effort, seed]) as work,
    ):
        manifest = default_model.rebuild(job, draft, work)
        sign_manifest(manifest, [*job.credits, *(credit or [])], draft)
    _print_summary(manifest, output)


def rebuild_scuba(
    hands: Annotated[Path, typer.Argument(help="The folder that scripts/label_hands.py writes.")],
    output: ModelOutput,
    divers: Annotated[
        Path, typer.Option(help="A YOLO or COCO export of SCUBANet's divers, heads and hands.")
    ],
    effort: Effort = 1,
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Repeat the training of the shipped model `scuba`.

    If it is interrupted, the same command resumes.
    """
    from dare_ros.training.scuba import recipe
    from onboard_common.training.checkpoints import checkpoint_folder

    job = recipe.ScubaJob(hands, divers, effort, seed, device)
    with (
        new_folder(output, DiverManifest, overwrite) as draft,
        checkpoint_folder(output, [hands, divers, effort, seed]) as work,
    ):
        manifest = recipe.rebuild(job, draft, work)
        sign_manifest(manifest, [*job.credits, *(credit or [])], draft)
    _print_summary(manifest, output)


def sign_manifest(manifest: DiverManifest, credits: list[str], folder: Path) -> None:
    """Save the manifest in the folder, with the command that was typed and the credits."""
    changes = {"training_command": typed_command(), "credits": list(dict.fromkeys(credits))}
    manifest.model_copy(update=changes).save(folder)


def _print_summary(manifest: DiverManifest, output: Path) -> None:
    print(
        f"wrote {output}: {manifest.precision}, threshold {manifest.threshold}, "
        f"{json.dumps(manifest.figures)}"
    )
