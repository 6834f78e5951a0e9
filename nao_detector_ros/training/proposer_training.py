"""Train a proposer network on augmented scenes, and export it."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.detection.proposers import CELL
from nao_detector_ros.training import fine_tuning
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.networks.proposer import DESIGNS, GridNetwork, build_proposer
from nao_detector_ros.training.networks.quantisation import export_int8
from nao_detector_ros.training.recipes import FINE_TUNING
from nao_detector_ros.training.training_data import TrainingData
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.heatmaps import BOX, heatmap_loss, heatmap_targets
from onboard_common.training.detection.teacher import FeatureLoss
from onboard_common.training.loop import Schedule, fast_dtype, fast_precision, fit
from onboard_common.training.warm_start import load_exported_weights


@dataclass(frozen=True)
class ProposerTrainingSettings:
    """How the proposer is trained. The recipe gives the steps and the learning rate."""

    batch: int = 16  # thumbnails a step
    # A scene costs as much to make as to learn from, so the latest ones are kept and each is shown
    # several times, mirrored or not and in different light. Raising either gives more variety.
    kept_scenes: int = 1500
    new_scenes_a_step: int = 3
    min_scenes: int = 500  # until there are so many, a whole batch is made for each step
    grey_chance: float = 0.04  # raising it helps grey cameras, and teaches less from colour
    feature_weight: float = 2.0  # of the loss for predicting DINOv2's features
    backbone_rate: float = 1.5e-3  # the learning rate with a backbone that is already trained
    calibration_thumbnails: int = 96  # the most that set the ranges of the int8 activations


SETTINGS = ProposerTrainingSettings()


class Example(NamedTuple):
    """A clean thumbnail (height, width, 3), its `heatmap_targets`, and its `Scene.tokens`."""

    pixels: Array
    targets: Array
    tokens: Array

    def mirrored(self) -> "Example":
        """Return a copy with left and right exchanged."""
        targets = self.targets[:, ::-1].copy()
        left, right = BOX.start, BOX.start + 2
        targets[..., [left, right]] = targets.shape[1] - targets[..., [right, left]]
        return Example(cv2.flip(self.pixels, 1), targets, self.tokens[:, ::-1])


class ExamplePool:
    """The latest training examples, a few of which are replaced for each batch."""

    def __init__(self, scenes: SceneMaker, model: DetectorManifest) -> None:
        self._scenes, self._spec, self._classes = scenes, model.proposer, len(model.labels)
        self._examples: deque[Example] = deque(maxlen=SETTINGS.kept_scenes)

    def make_example(self, random: np.random.Generator) -> Example:
        """Return a new example, without adding it to the pool."""
        width, height = self._spec.width, self._spec.height
        scene = self._scenes.make(random, width, height)
        objects = scene.objects[scene.objects.class_id < self._classes]
        grid_shape = (height // CELL, width // CELL, self._classes)
        return Example(scene.pixels, heatmap_targets(objects, grid_shape, CELL), scene.tokens)

    def draw(self, random: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return a batch: degraded thumbnails (batch, height, width, 3), targets and tokens."""
        is_small = len(self._examples) < SETTINGS.min_scenes
        for _ in range(SETTINGS.batch if is_small else SETTINGS.new_scenes_a_step):
            self._examples.append(self.make_example(random))
        picked = random.choice(len(self._examples), SETTINGS.batch, replace=False)
        for index in picked:  # so that each is seen both ways
            self._examples[index] = self._examples[index].mirrored()
        pixels, targets, tokens = zip(*(self._examples[index] for index in picked), strict=True)
        thumbnails = [
            degrade(each, random, grey=random.random() < SETTINGS.grey_chance) for each in pixels
        ]
        return np.array(thumbnails), np.stack(targets), np.stack(tokens)


def train_proposer(job: TrainingJob, data: TrainingData, folder: Path, checkpoints: Path) -> None:
    """Write the proposer's file into `folder`. The scanlines have none, and need no training."""
    recipe, file, device = job.recipe, job.recipe.model.proposer.file, torch.device(job.device)
    if file is None:
        return
    network, start = _build_networks(job, file)
    distillation = None if data.features is None else FeatureLoss(data.features, network.coarse[-2])
    modules = nn.ModuleList(filter(None, [network, distillation, start]))
    modules.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pool = ExamplePool(data.scenes, recipe.model)

    def loss_at(step: int) -> Tensor:
        pixels, target_array, tokens = pool.draw(np.random.default_rng([job.seed, step]))
        thumbnails = torch.from_numpy(pixels).to(device, fast_dtype(device)).permute(0, 3, 1, 2)
        targets = torch.from_numpy(target_array).to(device)
        with fast_precision(device):
            grids = network(thumbnails)
            start_grids = start(thumbnails) if start else None
        loss = heatmap_loss(grids, targets)
        if start_grids is not None:
            loss = loss + fine_tuning.proposer_retention_loss(grids, start_grids, targets)
        if distillation:
            loss = loss + SETTINGS.feature_weight * distillation(tokens)
        return loss

    steps = recipe.steps(recipe.proposer_steps)
    rate = SETTINGS.backbone_rate if job.backbone else recipe.proposer_rate
    schedule = (
        Schedule(steps, rate, FINE_TUNING.pull_to_start)
        if start
        else Schedule(steps, rate, muon=True)
    )
    fit(modules, loss_at, schedule, "proposer", checkpoints / "proposer.pt")
    if distillation:
        distillation.close()
    fine_tuning.finish_fine_tuning(network, recipe.kept_change)
    random = np.random.default_rng(job.seed)
    count = min(SETTINGS.calibration_thumbnails, steps * SETTINGS.batch)
    thumbnails = [degrade(pool.make_example(random).pixels, random) for _ in range(count)]
    export_int8(network, np.array(thumbnails), folder / file)


def _build_networks(job: TrainingJob, file: str) -> tuple[GridNetwork, nn.Module | None]:
    """Return the network to train and, for a fine-tune, a frozen copy of the start model's."""
    architecture = job.recipe.model.proposer.architecture
    torch.manual_seed(job.seed)
    fresh = build_proposer(architecture, len(job.recipe.model.labels))
    if job.backbone:
        _take_backbone(fresh, architecture, job.backbone)
    if job.start is None:
        return fresh, None
    network = build_proposer(architecture, len(job.start.manifest.labels))
    load_exported_weights(network, job.start.folder / file)
    old_outputs = range(network.output.out_channels)
    rate = job.recipe.proposer_rate
    return network, fine_tuning.prepare_for_fine_tuning(network, fresh.output, old_outputs, rate)


def _take_backbone(network: GridNetwork, architecture: str, source: Detector) -> None:
    """Give `network` all but the head of the proposer of `source`."""
    spec = source.manifest.proposer
    design = DESIGNS.get(spec.architecture)
    wanted = DESIGNS[architecture]
    if not spec.file or not design or design._replace(head_size=wanted.head_size) != wanted:
        raise InputError(f"--backbone: a {spec.architecture} proposer does not fit this recipe")
    trained = build_proposer(spec.architecture, len(source.manifest.labels))
    load_exported_weights(trained, source.folder / spec.file)
    network.fine, network.coarse = trained.fine, trained.coarse
