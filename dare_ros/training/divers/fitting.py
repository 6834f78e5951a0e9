"""Train the diver detector on boxes, attributes and a frozen DINOv2's features."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dare_ros.divers.detector import BOX_CHANNELS, CELL, CLASSES, HAND, PRONE, RAISED, UP
from dare_ros.simulation.signs import Random
from dare_ros.training.divers.network import DetectorNetwork, normalised, pretrained_stem
from dare_ros.training.divers.scenes import DiverScenes
from dare_ros.training.murk import murky
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS
from onboard_common.training.detection.dinov2 import dense_features
from onboard_common.training.detection.heatmaps import heatmap_loss, heatmap_targets
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import decode_images
from onboard_common.training.detection.teacher import DISTILLED_CHANNELS, FeatureLoss
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.supply import Supply

BATCH = 96
SIZES = ((288, 224), (352, 192), (288, 224), (256, 256))
HAND_PIXELS = 19
STEM_SHARE, STEM_RATE, STEM_BATCHES = 0.1, 2e-2, 8  # its steps are a share of the schedule's
BOX_WEIGHT, FEATURE_WEIGHT, UP_WEIGHT = 1.5, 2.0, 2.0
RAISED_WEIGHT = 0.8  # on top of its share: a missed hand is a missed sign


class _Batch(NamedTuple):
    pictures: Tensor
    targets: Tensor  # of `heatmap_targets`
    tokens: Tensor  # of each `Scene`
    cells: Tensor  # (N, 3): the scene, column and row at which each of `attributes` is asked for
    attributes: Tensor


def _batch(supply: DiverScenes, random: Random, width: int, height: int) -> _Batch:
    scenes = [supply.make(random, width, height) for _ in range(BATCH)]
    shape, places, wanted = (height // CELL, width // CELL, len(CLASSES)), [], []
    for slot, scene in enumerate(scenes):
        # A few cells about the centre of each object, where the detector will read them.
        objects = scene.objects[~scene.objects.data["ignored"] & (scene.objects.class_id != HAND)]
        low, high = objects.xyxy[:, :2], objects.xyxy[:, 2:]
        cells = (low + (high - low) * random.uniform(0.35, 0.65, (3, *low.shape))) // CELL
        places.append(np.insert(cells.reshape(-1, 2), 0, slot, 1))
        wanted.append(np.tile(objects.data["attributes"], (3, 1)))
    arrays = (
        np.stack([murky(scene.pixels, random, HAND_PIXELS) for scene in scenes]),
        np.stack([heatmap_targets(scene.objects, shape, CELL) for scene in scenes]),
        np.stack([scene.tokens for scene in scenes]),
        np.concatenate(places).astype(int),
        np.concatenate(wanted),
    )
    return _Batch(*map(torch.from_numpy, arrays))


def _attribute_loss(grids: Tensor, cells: Tensor, truth: Tensor) -> Tensor:
    slots, columns, rows = cells.T
    guesses = grids.permute(0, 2, 3, 1)[slots, rows, columns, BOX_CHANNELS:].float()
    known, truth = truth.isfinite(), truth.nan_to_num()
    errors = (guesses - truth).square()
    errors[:, UP] *= UP_WEIGHT
    errors[:, PRONE] = nn.functional.binary_cross_entropy_with_logits(
        guesses[:, PRONE], truth[:, PRONE], reduction="none"
    )
    return (errors * known).sum() / max(len(truth), 1)


def _imitate_stem(stem: nn.Module, scenes: DiverScenes, steps: int, device: torch.device) -> None:
    """So that the pretrained layers after it begin with the features that they know."""
    teacher, random = pretrained_stem().to(device), np.random.default_rng(0)
    pool = [_batch(scenes, random, *SIZES[0]).pictures for _ in range(min(steps, STEM_BATCHES))]

    def loss_at(step: int) -> Tensor:
        pixels = normalised(pool[step % len(pool)][step % 3 :: 3].to(device))
        with torch.no_grad():
            wanted = teacher(pixels)
        loss: Tensor = (stem(pixels) - wanted).square().mean() / wanted.var()
        return loss

    fit(stem, loss_at, Schedule(steps, STEM_RATE, 0), "starting the detector")


def train_detector(
    frames: Sequence[LabelledFrame], schedule: Schedule, seed: int, device: torch.device, work: Path
) -> DetectorNetwork:
    images = decode_images([frame.path for frame in frames])
    features = dense_features(images, DISTILLED_CHANNELS, device, work / "dinov2")
    del images
    torch.manual_seed(seed)
    network, scenes = DetectorNetwork(), DiverScenes(frames)
    distil = FeatureLoss(features, network.merged)
    trained = nn.ModuleList([network, distil])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    checkpoint = work / "detector.pt"
    if not checkpoint.exists():
        _imitate_stem(network.stem, scenes, math.ceil(STEM_SHARE * schedule.steps), device)
    batch_at = Supply(
        lambda step: _batch(scenes, np.random.default_rng([seed, step]), *SIZES[step % len(SIZES)]),
        schedule.steps,
        device,
    )

    def loss_at(step: int) -> Tensor:
        batch = _Batch(*(each.to(device) for each in batch_at(step)))
        with fast_precision(device):
            grids = network(batch.pictures)
        boxes = grids[:, :BOX_CHANNELS]
        raised = boxes[:, RAISED * CHANNELS_PER_CLASS :], batch.targets[..., RAISED:, :]
        loss: Tensor = (
            BOX_WEIGHT * heatmap_loss(boxes, batch.targets)
            + RAISED_WEIGHT * heatmap_loss(*raised)
            + _attribute_loss(grids, batch.cells, batch.attributes)
            + FEATURE_WEIGHT * distil(batch.tokens)
        )
        return loss

    fit(trained, loss_at, schedule, "training the detector", checkpoint)
    distil.close()
    return network.cpu()
