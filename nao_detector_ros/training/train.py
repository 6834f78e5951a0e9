"""From labelled frames to a model folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.verifier import load_verifier
from nao_detector_ros.training.data.patches import PatchCutter, PatchPool
from nao_detector_ros.training.data.splits import hold_back
from nao_detector_ros.training.evaluation.scoring import curve_of, run_detector, summarise
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.material import Material, prepare
from nao_detector_ros.training.networks.proposer import build_proposer
from nao_detector_ros.training.networks.verifier import build_verifier, export_verifier
from nao_detector_ros.training.proposer_training import train_proposer
from nao_detector_ros.training.verifier_training import BATCH, train_verifier
from onboard_common.errors import InputError
from onboard_common.progress import note
from onboard_common.training.calibration import best_f_score_threshold
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.export import export_onnx
from onboard_common.training.loop import Schedule
from onboard_common.training.warm_start import load_exported_weights

MAX_POOL = 12000
MIN_OBJECTS_TO_CALIBRATE = 30


def train_model(job: Job, folder: Path, checkpoints: Path) -> DetectorManifest:
    """Train on most of the frames, and choose the thresholds on the rest."""
    training, held = hold_back(job.frames)
    if not _count(training, ROBOT):
        raise InputError("the training frames have no labelled robot")
    job = job if job.start else _limited_to_what_it_can_learn(job, training)
    material = prepare(job, training, checkpoints)
    fit_proposer(job, material, folder, checkpoints)
    fit_verifier(job, material, folder, checkpoints)
    return calibrate(replace(job, credits=[*job.credits, *material.credits]), held, folder)


def _count(frames: list[LabelledFrame], class_id: int) -> int:
    return sum(len(true_boxes(frame.objects, class_id)) for frame in frames)


def _limited_to_what_it_can_learn(job: Job, training: list[LabelledFrame]) -> Job:
    """Classes come from the labels, and attributes from renders."""
    model = job.recipe.model
    last = max(each for each in range(len(model.labels)) if _count(training, each))
    attributes = model.verifier.attributes and job.mesh is not None
    classes = min(model.verifier.classes, last + 1)
    verifier = model.verifier.model_copy(update={"attributes": attributes, "classes": classes})
    return replace(
        job, recipe=job.recipe.with_model(labels=model.labels[: last + 1], verifier=verifier)
    )


def fit_proposer(job: Job, material: Material, folder: Path, checkpoints: Path) -> None:
    recipe, spec = job.recipe, job.recipe.model.proposer
    if not spec.file:
        return
    torch.manual_seed(job.seed)
    network = build_proposer(spec.architecture, len(recipe.model.labels))
    shape = (3, spec.height, spec.width)
    if job.start:
        load_exported_weights(network, job.start.folder / spec.file)
    train_proposer(
        network,
        recipe.model,
        material.scenes,
        material.features,
        Schedule(recipe.steps(recipe.proposer_steps), recipe.proposer_rate, muon=not job.start),
        torch.device(job.device),
        job.seed,
        checkpoints / "proposer.pt",
    )
    export_onnx(network, shape, folder / spec.file, half_size=True)


def fit_verifier(job: Job, material: Material, folder: Path, checkpoints: Path) -> None:
    """After the proposer, whose file in `folder` makes the proposals."""
    recipe, model = job.recipe, job.recipe.model
    spec, classes, steps = model.verifier, len(model.labels), recipe.steps(recipe.verifier_steps)
    torch.manual_seed(job.seed)
    network, earlier = build_verifier(spec, pretrained=not job.start), None
    if job.start:
        load_exported_weights(network, job.start.folder / spec.file)
        earlier = load_verifier(spec, job.start.folder) if spec.attributes else None
    wider = spec.model_copy(update={"context": spec.context + recipe.extra_context})
    proposer = load_proposer(model.proposer, folder, classes)
    cutter = PatchCutter(material.scenes, proposer, recipe.with_model(verifier=wider).model)
    train_verifier(
        network,
        PatchPool(cutter, min(MAX_POOL, BATCH * steps), np.random.default_rng(job.seed)),
        Schedule(steps, recipe.verifier_rate, muon=recipe.muon),
        torch.device(job.device),
        job.seed,
        features=material.features if spec.architecture.startswith("residual") else None,
        attributes=spec.attributes and job.mesh is not None,
        keep_attributes_of=earlier,
        checkpoint=checkpoints / "verifier.pt",
    )
    export_verifier(network, spec, folder)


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
