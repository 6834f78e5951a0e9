"""`dare train-detector` and `dare rebuild-detectors`. PyTorch loads only when they run."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from dare_ros.cli.train import People, sign_manifest
from dare_ros.divers.detector import CLASSES, DIVER
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.models import DEFAULT_MODEL, FAST_MODEL, load_model, model_folder
from onboard_common.cli.options import Credits, Device, Effort, ModelOutput, Overwrite, Seed
from onboard_common.models.folder import new_folder
from onboard_common.progress import warn
from onboard_common.tables import markdown_table

if TYPE_CHECKING:
    from dare_ros.training.divers.fine_tuning import Outcome

NOTICEABLE_LOSS = 0.01  # a class whose average precision falls by more gets a warning


def _report(outcome: "Outcome") -> None:
    """Print each labelled class's figures before and after, and warn of any that got worse."""
    record, split = outcome.manifest.detector, outcome.split
    assert record
    print(f"Trained on {len(split.training)} frames.")
    print(f"Measured on {len(split.held_back)} frames held back: {split.description}.\n")
    rows, worse = [], []
    for class_id, before in outcome.before.items():
        if not before.objects:
            continue
        name, after = CLASSES[class_id], outcome.after[class_id]
        threshold = record.threshold if class_id == DIVER else record.hand_threshold
        for moment, curve in (("before", before), ("after", after)):
            figures = (curve.average_precision, *curve.at(threshold))
            rows.append([name, curve.objects, moment, *(f"{each:.3f}" for each in figures)])
        if after.average_precision < before.average_precision - NOTICEABLE_LOSS:
            worse.append(name)
    print(markdown_table(["Class", "Boxes", "Training", "AP", "Precision", "Recall"], rows))
    for name in worse:
        warn(f"the new model finds {name}s worse: check the labels, or keep the old model")


def train_detector(
    data: Annotated[
        Path, typer.Argument(help="A YOLO or COCO export of divers, and perhaps heads and hands.")
    ],
    output: ModelOutput,
    start: Annotated[
        str, typer.Option("--from", metavar="MODEL", help="A shipped model or a model folder.")
    ] = "default",
    diver_class: Annotated[
        str | None,
        typer.Option(help="The names or numbers of the classes that are divers, with commas."),
    ] = None,
    effort: Effort = 1,
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Teach a model to find divers in your water, from your own boxes.

    It prints figures before and after, on frames held back. The model's signs stay as they are.
    """
    from dare_ros.training.divers.fine_tuning import fine_tune, read_split

    model = load_model(model_folder(start))
    with new_folder(output, DiverManifest, overwrite) as draft, TemporaryDirectory() as work:
        outcome = fine_tune(model, read_split(data, diver_class), effort, seed, draft, Path(work))
        sign_manifest(outcome.manifest, [*model.manifest.credits, *(credit or [])], draft)
    _report(outcome)
    print(f"\nwrote {output}")


def rebuild_detectors(
    divers: Annotated[
        Path, typer.Argument(help="A YOLO or COCO export of divers, heads and hands.")
    ],
    output: Annotated[Path, typer.Option(help="A folder for the models `default` and `fast`.")],
    people: People = None,
    effort: Effort = 1,
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Train both shipped detectors again.

    The sign reader is kept. An interrupted run resumes.
    """
    from dare_ros.training.divers.recipes import DetectorJob, train_default, train_fast
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    with (
        new_folder(output / "default", DiverManifest, overwrite) as default,
        new_folder(output / "fast", DiverManifest, overwrite) as fast,
        checkpoint_folder(output, [divers, people, effort, seed]) as work,
    ):
        job = DetectorJob.read(divers, people, effort, seed, find_device(device), work)
        fast_record = train_fast(job, fast)
        records = train_default(job, default, fast), fast_record
        for source, draft, record in zip(
            (DEFAULT_MODEL, FAST_MODEL), (default, fast), records, strict=True
        ):
            model = load_model(source)
            model.copy_sign_reader(draft)
            credits = [*model.manifest.credits, *(credit or [])]
            sign_manifest(model.manifest.with_detector(record), credits, draft)
            print(f"{source.name}: threshold {record.threshold}, {record.figures}")
    print(f"wrote {output}")
