"""`nao-detector train-markings`. PyTorch is imported only when the command runs."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from nao_detector_ros.cli.options import Cache, Data, Mesh, RobotClass
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import MARKINGS_FILE, DetectorManifest
from nao_detector_ros.training.data import datasets
from onboard_common.cli.command_line import typed_command
from onboard_common.cli.options import Credits, Device, Effort, ModelOutput, Overwrite, Seed
from onboard_common.errors import InputError
from onboard_common.models.folder import new_folder

PENALTY_CLASS = "penalty_spot"


def train_markings(
    data: Data,
    output: ModelOutput,
    masks: Annotated[
        Path, typer.Option(help="Pictures in images/, and in masks/ their field (1) and lines (2).")
    ],
    start: Annotated[
        str, typer.Option("--from", help="The model whose detector the new model keeps.")
    ] = "default",
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(help="A folder of more frames, without labels. Repeat it for several."),
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out the pictures with such file names."),
    ] = None,
    mesh: Mesh = None,
    cache: Cache = None,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
    credit: Credits = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a new network for the field's lines and boundary, and add it to a copy of a model.

    The data's frames need no masks, since a teacher labels them. An interrupted run resumes when
    it is repeated.
    """
    from nao_detector_ros.training.markings import recipe
    from nao_detector_ros.training.markings.pictures import read_masked_pictures
    from nao_detector_ros.training.teacher.backbone import SMALL
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    def is_used(path: Path) -> bool:
        return not any(map(path.match, hold_out or ()))

    detector = Detector(start)
    labels = datasets.class_names_with([PENALTY_CLASS])
    sources = [datasets.load_frames(data, "train", robot_class, labels)]
    sources += [datasets.unlabelled_frames(folder, labels) for folder in unlabelled or ()]
    sources = [[frame for frame in source if is_used(frame.path)] for source in sources]
    masked = {path: each for path, each in read_masked_pictures(masks).items() if is_used(path)}
    if not (all(sources) and masked):
        raise InputError("--hold-out leaves nothing of a folder")
    identity = [
        *(frame.path for source in sources for frame in source),
        *masked,
        mesh,
        effort,
        seed,
    ]
    sheet = output.resolve().with_name(f"{output.resolve().name}.labels.jpg")
    with (
        new_folder(output, DetectorManifest, overwrite) as draft,
        checkpoint_folder(output, identity) as work,
    ):
        job = recipe.MarkingsJob(
            sources,
            labels.index(PENALTY_CLASS),
            list(masked.values()),
            mesh,
            cache or work,
            effort,
            seed,
            find_device(device),
        )
        recipe.train_markings(job, draft / MARKINGS_FILE, sheet, work)
        _copy_detector(detector, [*(credit or ()), SMALL.credit], draft)
    print(f"wrote {output}, and {sheet.name} beside it, which shows some of the teacher's labels")


def _copy_detector(detector: Detector, credits: list[str], folder: Path) -> None:
    """Copy the detector's networks into `folder`, with a manifest that names the markings too."""
    manifest = detector.manifest.model_copy(update={"markings": None})
    for name in manifest.files():
        shutil.copyfile(detector.folder / name, folder / name)
    changes = {
        "format_version": DetectorManifest.model_fields["format_version"].default,
        "markings": MARKINGS_FILE,
        "training_command": f"{manifest.training_command} && {typed_command()}",
        "credits": list(dict.fromkeys([*manifest.credits, *credits])),
    }
    manifest.model_copy(update=changes).save(folder)
