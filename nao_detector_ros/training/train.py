"""From labelled frames to a model folder."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.training.datasets import LabelledFrame
from nao_detector_ros.training.networks.proposer import build_proposer
from nao_detector_ros.training.networks.verifier import build_verifier, export_verifier
from nao_detector_ros.training.patches import PatchCutter, PatchPool
from nao_detector_ros.training.proposer_training import train_proposer
from nao_detector_ros.training.recipes import Recipe
from nao_detector_ros.training.scenes import SceneMaker
from nao_detector_ros.training.scoring import Curve, run_detector, summarise
from nao_detector_ros.training.splits import hold_back
from nao_detector_ros.training.verifier_training import BATCH, train_verifier
from onboard_common.errors import InputError
from onboard_common.progress import note
from onboard_common.training.export import export_onnx
from onboard_common.training.loop import Schedule
from onboard_common.training.warm_start import load_exported_weights

MAX_POOL = 8000
MIN_ROBOTS_TO_CALIBRATE = 30
UNCALIBRATED_THRESHOLD = 0.5


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    frames: list[LabelledFrame]
    model_labelled: list[LabelledFrame] = field(default_factory=list)
    start: Detector | None = None
    device: str = "cpu"
    seed: int = 0
    command: str = ""
    credits: list[str] = field(default_factory=list)


def train_model(job: Job, folder: Path, checkpoints: Path) -> DetectorManifest:
    """Train on most of the frames, and choose the threshold on the rest."""
    training, held = hold_back(job.frames)
    if not any(len(frame.robots) for frame in training):
        raise InputError("the training frames have no labelled robot")
    scenes = SceneMaker(training + job.model_labelled)
    train_networks(job, scenes, folder, checkpoints)
    return calibrate(job, held, folder)


def train_networks(job: Job, scenes: SceneMaker, folder: Path, checkpoints: Path) -> None:
    recipe, device = job.recipe, torch.device(job.device)
    torch.manual_seed(job.seed)
    if recipe.proposer.file:
        shape = (3, recipe.proposer.height, recipe.proposer.width)
        proposer = build_proposer(recipe.proposer.architecture)
        if job.start:
            load_exported_weights(proposer, shape, job.start.folder / recipe.proposer.file)
        schedule = Schedule(recipe.proposer_steps, recipe.proposer_rate)
        train_proposer(
            proposer,
            recipe.proposer,
            scenes,
            schedule,
            device,
            job.seed,
            checkpoints / "proposer.pt",
        )
        export_onnx(proposer, shape, folder / recipe.proposer.file, half_size=True)
    spec = recipe.verifier
    verifier = build_verifier(spec.architecture, spec.patch_size, pretrained=not job.start)
    if job.start:
        load_exported_weights(
            verifier, (3, spec.patch_size, spec.patch_size), job.start.folder / spec.file
        )
    cutter = PatchCutter(scenes, load_proposer(recipe.proposer, folder), recipe.proposer, spec)
    pool = PatchPool(
        cutter, min(MAX_POOL, BATCH * recipe.verifier_steps), np.random.default_rng(job.seed)
    )
    schedule = Schedule(recipe.verifier_steps, recipe.verifier_rate)
    train_verifier(
        verifier, pool, schedule, device, job.seed, checkpoint=checkpoints / "verifier.pt"
    )
    export_verifier(verifier, spec, folder)


def calibrate(job: Job, held: list[LabelledFrame], folder: Path) -> DetectorManifest:
    """Write the manifest, with the threshold and figures that the exported files give."""
    inherited = job.start.manifest.credits if job.start else []
    manifest = DetectorManifest(
        threshold=job.start.manifest.threshold if job.start else UNCALIBRATED_THRESHOLD,
        proposer=job.recipe.proposer,
        verifier=job.recipe.verifier,
        proposer_share=job.recipe.proposer_share,
        training_command=job.command,
        credits=[*inherited, *job.credits],
    )
    manifest.save(folder)
    if sum(len(frame.robots) for frame in held) < MIN_ROBOTS_TO_CALIBRATE:
        note(
            f"too few robots to hold back: the threshold stays {manifest.threshold}, and nothing "
            "is measured"
        )
        return manifest
    results = run_detector(Detector(folder), held)
    threshold = Curve.of(results, 0.5).best_threshold()
    split = "blocks of consecutive frames held back from the training data; they set the threshold"
    figures = {"held_back": {"split": split, **summarise(results, threshold)}}
    manifest = manifest.model_copy(update={"threshold": threshold, "figures": figures})
    manifest.save(folder)
    return manifest
