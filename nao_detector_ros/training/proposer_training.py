"""Train a proposer network."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from nao_detector_ros.detection.proposers import CELL
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.material import Material
from nao_detector_ros.training.networks.proposer import build_proposer
from nao_detector_ros.training.networks.quantisation import export_int8
from onboard_common.arrays import Array
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.heatmaps import heatmap_loss, heatmap_targets
from onboard_common.training.detection.teacher import FeatureLoss
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.warm_start import load_exported_weights

BATCH = 16
# A scene costs as much to make as to learn from, so each is shown a few times, in other light.
POOL, NEW_A_STEP = 1000, 5
GREY_CHANCE = 0.04
FEATURE_WEIGHT = 2.0
THUMBNAILS_TO_QUANTISE = 100


def train_proposer(job: Job, material: Material, folder: Path, checkpoints: Path) -> None:
    """Write the proposer's file into `folder`, unless the model's proposer is the scanlines."""
    recipe, spec, device = job.recipe, job.recipe.model.proposer, torch.device(job.device)
    if not spec.file:
        return
    width, height, classes = spec.width, spec.height, len(recipe.model.labels)
    torch.manual_seed(job.seed)
    network, features = build_proposer(spec.architecture, classes), material.features
    if job.start:
        load_exported_weights(network, job.start.folder / spec.file)
    shape = (height // CELL, width // CELL, classes)
    distil = None if features is None else FeatureLoss(features, network.coarse[-2])
    trained = nn.ModuleList([network, *filter(None, [distil])])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def example(random: np.random.Generator) -> tuple[Array, Array, Array]:
        scene = material.scenes.make(random, width, height)
        objects = scene.objects[scene.objects.class_id < classes]
        return scene.pixels, heatmap_targets(objects, shape, CELL), scene.tokens

    pool: deque[tuple[Array, Array, Array]] = deque(maxlen=POOL)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([job.seed, step])
        pool.extend(example(random) for _ in range(NEW_A_STEP if len(pool) == POOL else BATCH))
        drawn = (pool[index] for index in random.choice(len(pool), BATCH, replace=False))
        clean, targets, tokens = zip(*drawn, strict=True)
        thumbnails = [
            cv2.split(degrade(pixels, random, random.random() < GREY_CHANCE)) for pixels in clean
        ]
        with fast_precision(device):
            grids = network(torch.from_numpy(np.array(thumbnails)).to(device, torch.float32))
        loss = heatmap_loss(grids, torch.from_numpy(np.stack(targets)).to(device))
        return loss + FEATURE_WEIGHT * distil(np.stack(tokens)) if distil else loss

    steps = recipe.steps(recipe.proposer_steps)
    schedule = Schedule(steps, recipe.proposer_rate, muon=not job.start)
    fit(trained, loss_at, schedule, "proposer", checkpoints / "proposer.pt")
    if distil:
        distil.close()
    random = np.random.default_rng(job.seed)
    examples = [degrade(example(random)[0], random) for _ in range(THUMBNAILS_TO_QUANTISE)]
    export_int8(network, np.array(examples), folder / spec.file)
