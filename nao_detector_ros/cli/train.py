"""`nao-detector train` and `evaluate`. PyTorch loads only when training is asked for."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nao_detector_ros.cli.options import Data, Effort, Model, RobotClass
from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data.datasets import (
    load_frames,
    refuse_validation_frames,
    unlabelled_frames,
)
from nao_detector_ros.training.evaluation.scoring import run_detector, summarise
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.recipes import RECIPES, DetectorRecipe
from onboard_common.cli.command_line import (
    Credits,
    Device,
    Jsonl,
    ModelOutput,
    Overwrite,
    Seed,
    Threshold,
    typed_command,
)
from onboard_common.errors import InputError
from onboard_common.models.folder import new_folder
from onboard_common.outputs import new_output, require_unused
from onboard_common.progress import note
from onboard_common.tables import markdown_table
from onboard_common.training.detection.labels import true_boxes


def train(
    data: Data,
    output: ModelOutput,
    recipe: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(RECIPES)}.", show_default="default")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", help="Adapt this model (a folder or a shipped name) in a few minutes."
        ),
    ] = None,
    verifier: Annotated[
        str | None, typer.Option(help="Another verifier, such as minidarknet-cifar10-xnor.")
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="More frames, for --teacher to label.")
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(help="A model that labels --unlabelled, or dinov2, which also teaches."),
    ] = None,
    other_views: Annotated[
        Path | None, typer.Option(help="More data, from any camera, with only its robots labelled.")
    ] = None,
    mesh: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="B-Human's NaoV6H25.rsi3, for jerseys and postures."
        ),
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Keeps renders and DINOv2's features for later runs."),
    ] = None,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a detector on the data's training split. An interrupted run resumes."""
    from nao_detector_ros.training.networks.verifier import verifier_spec
    from nao_detector_ros.training.train import train_model
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    if start and (recipe or verifier):
        raise InputError("--from keeps that model's networks: leave out --recipe and --verifier")
    if (recipe or "default") not in RECIPES:
        raise InputError(f"unknown recipe {recipe!r}; choose one of {', '.join(RECIPES)}")
    if teacher != "dinov2" and (unlabelled is None) != (teacher is None):
        raise InputError("--unlabelled and --teacher go together")
    find_device(device)
    first = Detector(start) if start else None
    plan = DetectorRecipe.continuing(first.manifest) if first else RECIPES[recipe or "default"]
    if verifier:
        plan = plan.with_verifier(verifier_spec(verifier, passes=plan.model.verifier.passes))
    with new_folder(output, DetectorManifest, overwrite) as draft:
        job = Job(
            replace(plan, effort=effort),
            load_frames(data, "train", robot_class),
            load_frames(other_views, "train", robot_class, robots_only=True) if other_views else [],
            unlabelled_frames(unlabelled) if unlabelled else [],
            "dinov2" if teacher == "dinov2" else Detector(teacher) if teacher else None,
            mesh,
            first,
            cache,
            device,
            seed,
            typed_command(),
            credit or [],
        )
        refuse_validation_frames(job.frames, job.other_views + job.unlabelled, data, robot_class)
        robots = sum(len(true_boxes(frame.objects, ROBOT)) for frame in job.frames)
        note(f"{len(job.frames)} frames with {robots} robots")
        with checkpoint_folder(output, job.identity()) as checkpoints:
            manifest = train_model(job, draft, checkpoints)
    print(f"wrote {output}: threshold {manifest.threshold}, {json.dumps(manifest.figures)}")


def evaluate(
    data: Data,
    model: Model = "default",
    output: Annotated[
        Path | None,
        typer.Option(help="A new folder for the precision-recall plot and the worst frames."),
    ] = None,
    split: Annotated[str, typer.Option(help="train, val or test, if the data has splits.")] = "val",
    iou: Annotated[
        float, typer.Option(min=0.01, max=1, help="Overlap that counts as a hit.")
    ] = 0.5,
    threshold: Threshold = None,
    robot_class: RobotClass = None,
    jsonl: Jsonl = False,
) -> None:
    """Score a detector on labelled frames."""
    if output:  # first, so that a missing extra is named before the work
        from nao_detector_ros.training.evaluation.report import write_report

        require_unused(output)
    detector = Detector(model)
    results = run_detector(detector, load_frames(data, split, robot_class))
    own = map(detector.manifest.threshold_of, detector.manifest.labels)
    figures = summarise(results, [each if threshold is None else threshold for each in own], iou)
    if not figures["robots"]:
        raise InputError(f"{data}: no labelled robot to score against")
    print(json.dumps(figures) if jsonl else markdown_table(["Measure", "Value"], figures.items()))
    if output:
        with new_output(output) as folder:
            write_report(results, figures, folder)
        note(f"wrote {output}")
