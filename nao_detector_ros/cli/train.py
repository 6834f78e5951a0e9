"""`nao-detector train` and `evaluate`. PyTorch is imported only when training is asked for."""

import json
import shlex
from collections import Counter
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nao_detector_ros.cli.options import Cache, Data, Mesh, Model, RobotClass
from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data import datasets
from nao_detector_ros.training.evaluation.comparison import comparison_table
from nao_detector_ros.training.evaluation.scoring import run_detector, summarise
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.recipes import LOOSE_LABEL_CONTEXT, RECIPES, DetectorRecipe
from onboard_common.cli.command_line import typed_command
from onboard_common.cli.options import (
    Credits,
    Device,
    Effort,
    Jsonl,
    ModelOutput,
    Overwrite,
    Seed,
    Threshold,
)
from onboard_common.errors import InputError
from onboard_common.models.folder import new_folder
from onboard_common.outputs import new_output, require_unused
from onboard_common.progress import note, warn
from onboard_common.tables import markdown_table
from onboard_common.training.detection.labels import LabelledFrame

if TYPE_CHECKING:
    from nao_detector_ros.training.train import TrainedModel


def train(
    data: Annotated[
        Path,
        typer.Argument(
            help="Labelled frames, exported as YOLO or COCO. With --from, also a bag, a video or "
            "pictures without labels."
        ),
    ],
    output: ModelOutput,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", help="Fine-tune this model (a folder or a shipped name) in a few minutes."
        ),
    ] = None,
    new_class: Annotated[
        list[str] | None,
        typer.Option(help="Also learn this labelled class. Repeat the option for several."),
    ] = None,
    loose_labels: Annotated[
        bool,
        typer.Option(
            "--loose-labels", help="With --from: learn boxes a tenth tighter than the labels."
        ),
    ] = False,
    recipe: Annotated[
        str | None,
        typer.Option(help=f"Train a new model: {', '.join(RECIPES)}.", show_default="default"),
    ] = None,
    verifier: Annotated[
        str | None, typer.Option(help="Another verifier, such as minidarknet-cifar10-xnor.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="Start a new model's proposer from that of this model.")
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="More frames, for --teacher to label.")
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(help="A model that labels --unlabelled, or dinov2 to train such a model."),
    ] = None,
    other_views: Annotated[
        Path | None, typer.Option(help="More data, from any camera, with only its robots labelled.")
    ] = None,
    mesh: Mesh = None,
    booster: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="Booster's K1_22dof.xml, to learn that robot too."
        ),
    ] = None,
    cache: Cache = None,
    topic: Annotated[
        str | None, typer.Option(help="The image topic, if the data is a bag with several.")
    ] = None,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune a detector on labelled frames or on a bare recording, or train a new one.

    Only the data's training split is learnt from. A fine-tune is measured before and after, and
    keeps the classes that the data does not label. An interrupted run resumes when it is repeated.
    """
    _check_options(start, recipe, verifier or backbone, teacher, unlabelled)
    start_model = Detector(start) if start else None
    new_classes = tuple(map(datasets.as_class_name, new_class or ()))
    labels = [*(start_model.manifest.labels if start_model else ()), *new_classes]
    is_bare = datasets.is_bare_recording(data)
    with new_folder(output, DetectorManifest, overwrite) as draft, ExitStack() as scratch:
        if is_bare:
            labelling = _teacher_labelled(data, topic, start_model, new_classes, device, output)
            frames, validation = scratch.enter_context(labelling), []
        else:
            dataset = datasets.read_dataset(data, "train", robot_class, labels)
            _warn_of_other_classes(dataset.other_classes)
            frames = dataset.frames
            validation = datasets.validation_frames(data, frames, robot_class, labels)
        note(f"{len(frames)} frames with {datasets.count_objects(frames, ROBOT)} robots")
        if start_model:
            plan = DetectorRecipe.fine_tuning(start_model.manifest, len(frames))
        else:
            plan = _named_recipe(recipe or "default", verifier)
        extra_context = LOOSE_LABEL_CONTEXT if loose_labels else plan.extra_context
        job = TrainingJob(
            replace(plan, effort=effort, extra_context=extra_context),
            frames,
            validation=validation,
            other_views=datasets.other_views(other_views, robot_class, labels)
            if other_views
            else [],
            unlabelled=datasets.unlabelled_frames(unlabelled, labels) if unlabelled else [],
            teacher="dinov2" if teacher == "dinov2" else Detector(teacher) if teacher else None,
            mesh=mesh,
            booster=booster,
            start=start_model,
            backbone=Detector(backbone) if backbone else None,
            new_classes=new_classes,
            cache=cache,
            device=device,
            seed=seed,
            command=typed_command(),
            credits=credit or [],
        )
        datasets.refuse_copies(job.frames + job.other_views + job.unlabelled, job.validation)
        trained = _run(job, draft, output)
    print_result(trained, output)
    if is_bare:
        note("the robots' labels are the teacher's, so these figures show agreement with it")


def _teacher_labelled(
    recording: Path,
    topic: str | None,
    start: Detector | None,
    new_classes: tuple[str, ...],
    device: str,
    output: Path,
) -> AbstractContextManager[list[LabelledFrame]]:
    """Let the teacher label a recording, in a scratch folder beside `output`."""
    if start is None or new_classes:
        raise InputError(
            f"{recording} has no labels, which a new model or a new class needs. Draft them with "
            "`detect --labels-out`, or only adapt a model with --from"
        )
    from nao_detector_ros.training.teacher.recording import teacher_labelled
    from onboard_common.training.loop import find_device

    find_device(device)
    # The name is always the same, so that an interrupted run finds its checkpoints again.
    folder = output.resolve().with_name(f".{output.resolve().name}.frames")
    return teacher_labelled(recording, topic, start, device, folder)


def _check_options(
    start: str | None,
    recipe: str | None,
    other_network: str | None,
    teacher: str | None,
    unlabelled: Path | None,
) -> None:
    """Refuse options that do not go together, before any work is done."""
    if start and (recipe or other_network):
        raise InputError(
            "--from keeps that model's networks: leave out --recipe, --verifier and --backbone"
        )
    if recipe and recipe not in RECIPES:
        raise InputError(f"unknown recipe {recipe!r}; choose one of {', '.join(RECIPES)}")
    if teacher != "dinov2" and (unlabelled is None) != (teacher is None):
        raise InputError("--unlabelled and --teacher go together")


def _warn_of_other_classes(box_counts: Counter[str]) -> None:
    for name, count in box_counts.most_common():
        warn(
            f"{count} boxes of the class {name!r} count as background, because the model does not "
            f"know that class: pass --new-class {shlex.quote(name)} to learn it"
        )


def _named_recipe(name: str, verifier: str | None) -> DetectorRecipe:
    recipe = RECIPES[name]
    if verifier is None:
        return recipe
    from nao_detector_ros.training.networks.verifier import verifier_spec

    return recipe.with_verifier(verifier_spec(verifier, passes=recipe.model.verifier.passes))


def _run(job: TrainingJob, draft: Path, output: Path) -> "TrainedModel":
    """Train into `draft`, with checkpoints beside `output`."""
    from nao_detector_ros.training.train import train_model
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    find_device(job.device)
    with checkpoint_folder(output, job.identity()) as checkpoints:
        return train_model(job, draft, checkpoints)


def print_result(trained: "TrainedModel", output: Path) -> None:
    """Print what was measured, and warn of each class for which a fine-tune is worse."""
    manifest, comparisons = trained.manifest, trained.comparisons
    if not comparisons:
        print(f"wrote {output}: threshold {manifest.threshold}, {json.dumps(manifest.figures)}")
        return
    print(comparison_table(comparisons))
    print(f"wrote {output}")
    if comparisons[0].split == "training":
        warn("too few frames to hold any back, so these figures flatter: label at least 5")
    for each in comparisons:
        if each.is_worse:
            advice = (
                "Check the labels, label more frames, or keep the old model"
                if each.is_labelled
                else "The start model's detections stood in for labels, and some may be false: "
                "look at both models' boxes, or label that class too"
            )
            warn(
                f"the new model is worse than its start for {each.label} on the {each.split} "
                f"frames ({each.objects} objects). {advice}"
            )


def evaluate(
    data: Data,
    model: Model = "default",
    output: Annotated[
        Path | None,
        typer.Option(help="A new folder for the precision-recall plot and the worst frames."),
    ] = None,
    split: Annotated[str, typer.Option(help="train, val or test, if the data has splits.")] = "val",
    iou: Annotated[
        float, typer.Option(min=0.01, max=1, help="The overlap that counts as a hit on a robot.")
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
    manifest = detector.manifest
    dataset = datasets.read_dataset(data, split, robot_class, manifest.labels)
    if not datasets.count_objects(dataset.frames, ROBOT):
        raise InputError(f"{data}: no labelled robot to score against")
    if dataset.other_classes:
        note(f"not scored, since the model does not know them: {', '.join(dataset.other_classes)}")
    results = run_detector(detector, dataset.frames)
    thresholds = [
        manifest.threshold_of(label) if threshold is None else threshold
        for label in manifest.labels
    ]
    figures = summarise(results, thresholds, iou, manifest.labels)
    print(json.dumps(figures) if jsonl else markdown_table(["Measure", "Value"], figures.items()))
    if output:
        with new_output(output) as folder:
            write_report(results, figures, folder)
        note(f"wrote {output}")
