"""From labelled frames to a model folder."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data.splits import hold_back
from nao_detector_ros.training.evaluation.scoring import curve_of, run_detector, summarise
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.material import prepare
from nao_detector_ros.training.proposer_training import train_proposer
from nao_detector_ros.training.verifier_training import train_verifier
from onboard_common.errors import InputError
from onboard_common.progress import note
from onboard_common.training.calibration import best_f_score_threshold
from onboard_common.training.detection.labels import LabelledFrame, true_boxes

MIN_OBJECTS_TO_CALIBRATE = 30


def train_model(job: Job, folder: Path, checkpoints: Path) -> DetectorManifest:
    """Train on most of the frames, and choose the thresholds on the rest."""
    training, held = hold_back(job.frames)
    if not _count(training, ROBOT):
        raise InputError("the training frames have no labelled robot")
    job = job if job.start else _limited_to_what_it_can_learn(job, training)
    material = prepare(job, training, checkpoints)
    train_proposer(job, material, folder, checkpoints)
    train_verifier(job, material, folder, checkpoints)
    return calibrate(replace(job, credits=[*job.credits, *material.credits]), held, folder)


def _count(frames: list[LabelledFrame], class_id: int) -> int:
    return sum(len(true_boxes(frame.objects, class_id)) for frame in frames)


def _limited_to_what_it_can_learn(job: Job, training: list[LabelledFrame]) -> Job:
    """Classes come from the labels, and attributes from renders."""
    model = job.recipe.model
    # A model claims to look for each of its labels, so none may follow one that it cannot learn.
    labels = tuple(takewhile(lambda name: _count(training, model.labels.index(name)), model.labels))
    attributes = model.verifier.attributes and job.mesh is not None
    classes = min(model.verifier.classes, len(labels))
    verifier = model.verifier.model_copy(update={"attributes": attributes, "classes": classes})
    return replace(job, recipe=job.recipe.with_model(labels=labels, verifier=verifier))


def calibrate(job: Job, held: list[LabelledFrame], folder: Path) -> DetectorManifest:
    """Write the manifest, with the thresholds and figures that the exported files give."""
    model = job.recipe.model
    model = model.model_copy(
        update={
            "format_version": DetectorManifest.model_fields["format_version"].default,
            "training_command": job.command,
            "credits": list(dict.fromkeys([*model.credits, *job.credits])),
            "figures": {},
        }
    )
    model.save(folder)
    if _count(held, ROBOT) < MIN_OBJECTS_TO_CALIBRATE:
        note(
            f"too few robots to hold back: the threshold stays {model.threshold}, and nothing "
            "is measured"
        )
        return model
    results = run_detector(Detector(folder), held)
    thresholds = {label: model.threshold_of(label) for label in model.labels}
    for class_id, label in enumerate(model.labels):
        curve = curve_of(results, class_id)
        best = best_f_score_threshold(curve.scores, curve.hits, curve.objects)
        if best and curve.objects >= MIN_OBJECTS_TO_CALIBRATE:
            thresholds[label] = round(best, 2)
    split = "blocks of consecutive frames held back from the training data; they set the threshold"
    figures = {"held_back": {"split": split, **summarise(results, list(thresholds.values()))}}
    update = {"threshold": thresholds.pop("robot"), "class_thresholds": thresholds}
    model = model.model_copy(update=update | {"figures": figures})
    model.save(folder)
    return model
