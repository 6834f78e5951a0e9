"""A whole training run, from labelled frames to a model folder."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import JsonValue

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data.datasets import count_objects
from nao_detector_ros.training.data.splits import hold_back, hold_back_for_fine_tuning
from nao_detector_ros.training.evaluation.comparison import Comparison, compare_models
from nao_detector_ros.training.evaluation.scoring import curve_of, run_detector, summarise
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.outputs import plan_outputs
from nao_detector_ros.training.proposer_training import train_proposer
from nao_detector_ros.training.recipes import UNCALIBRATED_THRESHOLD
from nao_detector_ros.training.training_data import prepare_data
from nao_detector_ros.training.verifier_training import train_verifier
from onboard_common.progress import note
from onboard_common.training.calibration import best_f_score_threshold
from onboard_common.training.detection.labels import LabelledFrame

MIN_OBJECTS_TO_CALIBRATE = 30  # fewer would give a threshold that is mostly chance
# Scores fall at other venues, so a threshold is this share of the best one where the model trained.
NEW_VENUE_FACTOR = 0.9


@dataclass(frozen=True)
class TrainedModel:
    """The manifest that was written and, after a fine-tune, how the model compares to its start."""

    manifest: DetectorManifest
    comparisons: list[Comparison] = field(default_factory=list)


def train_model(job: TrainingJob, folder: Path, checkpoints: Path) -> TrainedModel:
    """Train both networks on most of the frames, and measure them on the rest.

    The model's files are written into `folder`. A run resumes from `checkpoints`.
    """
    training, held = hold_back_for_fine_tuning(job.frames) if job.start else hold_back(job.frames)
    job = _with_outputs(job, plan_outputs(job, training))
    data = prepare_data(job, training, checkpoints)
    train_proposer(job, data, folder, checkpoints)
    train_verifier(job, data, folder, checkpoints)
    job = replace(job, credits=[*job.credits, *data.credits])
    if job.start:
        if markings := job.start.manifest.markings:
            shutil.copyfile(job.start.folder / markings, folder / markings)
        return _finish_fine_tuning(job, job.start, held, folder)
    return TrainedModel(calibrate(job, held, folder))


def calibrate(job: TrainingJob, held: list[LabelledFrame], folder: Path) -> DetectorManifest:
    """Write a new model's manifest, with the thresholds and figures that `held` gives."""
    model = _save_manifest(job, folder)
    if count_objects(held, ROBOT) < MIN_OBJECTS_TO_CALIBRATE:
        note(
            f"too few robots to hold back: the threshold stays {model.threshold}, and nothing "
            "is measured"
        )
        return model
    return _set_thresholds(model, model.labels, held, folder)


def _with_outputs(job: TrainingJob, model: DetectorManifest) -> TrainingJob:
    """Return the job for this model. A new output needs the whole change that trained it."""
    kept_change = job.recipe.kept_change if model == job.recipe.model else 1.0
    return replace(job, recipe=replace(job.recipe, model=model, kept_change=kept_change))


def _finish_fine_tuning(
    job: TrainingJob, start: Detector, held: list[LabelledFrame], folder: Path
) -> TrainedModel:
    """Write a fine-tuned model's manifest, and compare the model with its start.

    Only new classes get a threshold. A network scores highest where it trained, so a threshold
    that was fitted there would lose objects at every other venue.
    """
    model = _save_manifest(job, folder)
    new_classes = model.labels[len(start.manifest.labels) :]
    thresholds = dict.fromkeys(new_classes, UNCALIBRATED_THRESHOLD) | model.class_thresholds
    model = _save(model, folder, class_thresholds=thresholds)
    if held:
        model = _set_thresholds(model, new_classes, held, folder)
    splits = {"held-back": held} if held else {"training": job.frames}
    if job.validation:
        splits["validation"] = job.validation
    tuned = Detector(folder)
    comparisons = [
        comparison
        for split, frames in splits.items()
        for comparison in compare_models(start, tuned, frames, split)
    ]
    records: JsonValue = [comparison.as_record() for comparison in comparisons]
    model = _save(model, folder, figures=model.figures | {"before_and_after": records})
    return TrainedModel(model, comparisons)


def _save_manifest(job: TrainingJob, folder: Path) -> DetectorManifest:
    """Write the manifest without figures, so that the exported networks can be run."""
    model = job.recipe.model
    return _save(
        model,
        folder,
        format_version=DetectorManifest.model_fields["format_version"].default,
        training_command=job.command,
        credits=list(dict.fromkeys([*model.credits, *job.credits])),
        figures={},
    )


def _set_thresholds(
    model: DetectorManifest, labels: tuple[str, ...], held: list[LabelledFrame], folder: Path
) -> DetectorManifest:
    """Give each of `labels` a threshold near the best F1 on `held`, and record the figures."""
    results = run_detector(Detector(folder), held)
    thresholds = {label: model.threshold_of(label) for label in model.labels}
    for label in labels:
        curve = curve_of(results, model.labels.index(label))
        best = best_f_score_threshold(curve.scores, curve.hits, curve.objects)
        if best and curve.objects >= MIN_OBJECTS_TO_CALIBRATE:
            thresholds[label] = round(NEW_VENUE_FACTOR * best, 2)
    figures = summarise(results, list(thresholds.values()), labels=model.labels)
    split = "consecutive frames that were held back from this run's training data"
    return _save(
        model,
        folder,
        threshold=thresholds.pop(model.labels[ROBOT]),
        class_thresholds=thresholds,
        figures={"held_back": {"split": split, **figures}},
    )


def _save(model: DetectorManifest, folder: Path, **changes: object) -> DetectorManifest:
    model = model.model_copy(update=changes)
    model.save(folder)
    return model
