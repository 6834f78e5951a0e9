"""Decide which classes and attributes a training run can learn from its data."""

from nao_detector_ros.detection.classes import CLASS_NAMES, ROBOT
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data.datasets import class_names_with, count_objects
from nao_detector_ros.training.data.views import count_standing_robots
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.networks.verifier import RESIDUAL_DESIGNS
from onboard_common.errors import InputError
from onboard_common.progress import note, warn
from onboard_common.training.detection.labels import LabelledFrame

MIN_ROBOTS_FOR_FEET = 100  # with fewer, the output would know those robots and no others


def plan_outputs(job: TrainingJob, training: list[LabelledFrame]) -> DetectorManifest:
    """Return the manifest of the model that the job will give, before its calibration.

    A fine-tuned model keeps all that its start has. A new model learns the classes that are
    labelled, and jerseys and postures if there are renders. Either learns `job.new_classes`, and
    whether feet are cut off. A labelled class that will not be learnt gets a warning.
    """
    model, verifier = job.recipe.model, job.recipe.model.verifier
    names = class_names_with([*model.labels, *job.new_classes])
    counts = {name: count_objects(training, class_id) for class_id, name in enumerate(names)}
    if not counts[names[ROBOT]]:
        raise InputError("the training frames have no labelled robot")
    labels = _add_classes(model.labels if job.start else _labelled(model, counts), job, counts)
    _report_classes(labels, counts)
    is_residual = verifier.architecture in RESIDUAL_DESIGNS
    verifies_all = is_residual and verifier.classes == len(model.labels)
    has_feet = job.start is not None and verifier.feet
    can_learn_feet = is_residual and count_standing_robots(training) >= MIN_ROBOTS_FOR_FEET
    outputs = {
        "classes": len(labels) if verifies_all else min(verifier.classes, len(labels)),
        "attributes": verifier.attributes and bool(job.start or job.mesh),
        "feet": has_feet or can_learn_feet,
    }
    verifier = verifier.model_copy(update=outputs)
    return model.model_copy(update={"labels": labels, "verifier": verifier})


def _labelled(model: DetectorManifest, counts: dict[str, int]) -> tuple[str, ...]:
    """Return the model's labels up to the first that has no box, since class ids have no gaps."""
    missing = [index for index, name in enumerate(model.labels) if not counts[name]]
    return model.labels[: min(missing, default=len(model.labels))]


def _add_classes(
    labels: tuple[str, ...], job: TrainingJob, counts: dict[str, int]
) -> tuple[str, ...]:
    """Append the job's new classes to `labels`, in the order of `counts`."""
    names = list(counts)
    for name in (name for name in names if name in job.new_classes and name not in labels):
        if not counts[name]:
            raise InputError(f"--new-class {name}: the training frames have no box of that class")
        if job.recipe.model.proposer.file is None:
            raise InputError(f"--new-class {name}: the scanlines propose only robots")
        if names[len(labels)] != name:
            raise InputError(
                f"--new-class {name}: the model must also know {names[len(labels)]}, since every "
                f"model's classes begin with {', '.join(CLASS_NAMES)}. Use --from default"
            )
        labels = (*labels, name)
    return labels


def _report_classes(labels: tuple[str, ...], counts: dict[str, int]) -> None:
    for name, count in counts.items():
        if name in labels and not count:
            note(f"no {name} is labelled, so the model keeps what it knows of that class")
        elif name not in labels and count:
            warn(
                f"{count} boxes of the class {name} are not used, because this model does not "
                f"learn that class: pass --new-class {name} to add it"
            )
