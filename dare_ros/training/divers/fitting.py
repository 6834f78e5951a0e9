"""Train the diver detector on boxes, attributes and a frozen DINOv2's features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dare_ros.divers.detector import BOX_CHANNELS, CELL, CLASSES, HAND, PRONE, RAISED, UP
from dare_ros.simulation.signs import Random
from dare_ros.training.divers.network import DetectorNetwork
from dare_ros.training.divers.scenes import DiverScenes
from dare_ros.training.murk import murky
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS
from onboard_common.training.detection.dinov2 import dense_features
from onboard_common.training.detection.heatmaps import heatmap_loss, heatmap_targets
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import Scene, decode_images
from onboard_common.training.detection.teacher import DISTILLED_CHANNELS, FeatureLoss
from onboard_common.training.loop import Schedule, fast_precision, fit

BATCH = 16
SIZES = ((288, 224), (352, 192), (288, 224), (256, 256))
HAND_PIXELS = 19
BOX_WEIGHT, FEATURE_WEIGHT, UP_WEIGHT = 1.5, 2.0, 2.0
RAISED_WEIGHT = 0.8  # on top of its share: a missed hand is a missed sign


def _attribute_loss(grids: Tensor, scenes: Sequence[Scene], random: Random) -> Tensor:
    """At a few cells about the centre of each object, where the detector will read them."""
    places, wanted = [], []
    for slot, scene in enumerate(scenes):
        objects = scene.objects[~scene.objects.data["ignored"] & (scene.objects.class_id != HAND)]
        low, high = objects.xyxy[:, :2], objects.xyxy[:, 2:]
        cells = (low + (high - low) * random.uniform(0.35, 0.65, (3, *low.shape))) // CELL
        places.append(np.insert(cells.reshape(-1, 2), 0, slot, 1))
        wanted.append(np.tile(objects.data["attributes"], (3, 1)))
    slots, columns, rows = np.concatenate(places).astype(int).T
    guesses = grids.permute(0, 2, 3, 1)[slots, rows, columns, BOX_CHANNELS:].float()
    truth = torch.from_numpy(np.concatenate(wanted)).to(grids.device)
    known, truth = truth.isfinite(), truth.nan_to_num()
    errors = (guesses - truth).square()
    errors[:, UP] *= UP_WEIGHT
    errors[:, PRONE] = nn.functional.binary_cross_entropy_with_logits(
        guesses[:, PRONE], truth[:, PRONE], reduction="none"
    )
    return (errors * known).sum() / max(len(truth), 1)


def train_detector(
    frames: Sequence[LabelledFrame], schedule: Schedule, seed: int, device: torch.device, work: Path
) -> DetectorNetwork:
    images = decode_images([frame.path for frame in frames])
    features = dense_features(images, DISTILLED_CHANNELS, device, work / "dinov2")
    del images
    torch.manual_seed(seed)
    network, supply = DetectorNetwork(), DiverScenes(frames)
    distil = FeatureLoss(features, network.merged)
    trained = nn.ModuleList([network, distil])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random, (width, height) = np.random.default_rng([seed, step]), SIZES[step % len(SIZES)]
        scenes = [supply.make(random, width, height) for _ in range(BATCH)]
        pictures = np.stack([murky(scene.pixels, random, HAND_PIXELS) for scene in scenes])
        shape = (height // CELL, width // CELL, len(CLASSES))
        targets = np.stack([heatmap_targets(scene.objects, shape, CELL) for scene in scenes])
        with fast_precision(device):
            grids = network(torch.from_numpy(pictures).to(device))
        boxes, wanted = grids[:, :BOX_CHANNELS], torch.from_numpy(targets).to(device)
        raised = boxes[:, RAISED * CHANNELS_PER_CLASS :], wanted[..., RAISED:, :]
        loss: Tensor = (
            BOX_WEIGHT * heatmap_loss(boxes, wanted)
            + RAISED_WEIGHT * heatmap_loss(*raised)
            + _attribute_loss(grids, scenes, random)
            + FEATURE_WEIGHT * distil(np.stack([scene.tokens for scene in scenes]))
        )
        return loss

    fit(trained, loss_at, schedule, "training the detector", work / "detector.pt")
    distil.close()
    return network.cpu()
