"""Train a verifier network."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.verifier import (
    ATTRIBUTE_COLUMNS,
    BOX,
    FALLEN,
    JERSEY,
    SCORE_COLUMNS,
)
from nao_detector_ros.training.data.patches import PatchPool
from onboard_common.arrays import Array
from onboard_common.training.detection.teacher import FeatureLoss
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.losses import paired_overlap

BATCH = 96
NEW_PATCHES_A_STEP = BATCH // 5
REFINABLE_OVERLAP = 0.25
FEATURE_WEIGHT = 0.5
ATTRIBUTE_WEIGHT = 0.5


def verdict_loss(logits: Tensor, boxes: Tensor, truth: dict[str, Tensor]) -> Tensor:
    """The score should say whether the refined box is a hit."""
    overlap = truth["overlap"]
    refinable = overlap >= REFINABLE_OVERLAP
    boxes, wanted = boxes[refinable], truth["box"][refinable]
    iou = paired_overlap(boxes, wanted)
    box_loss = (1 - iou + 0.5 * (boxes - wanted).abs().mean(1)).sum() / max(len(boxes), 1)
    quality = torch.zeros_like(overlap)
    # Balls and posts are small, so their boxes are asked to fit less closely.
    useless = torch.where(truth["class_id"][refinable] == ROBOT, 0.3, 0.15)
    quality[refinable] = ((iou.detach() - useless) / 0.35).clamp(0, 1)
    return 2.5 * binary_cross_entropy_with_logits(logits, quality) + 1.5 * box_loss


def attribute_loss(outputs: Tensor, truth: dict[str, Tensor]) -> Tensor:
    dressed, posed = truth["jersey"] != UNKNOWN, truth["fallen"] != UNKNOWN
    jersey = cross_entropy(outputs[dressed][:, JERSEY], truth["jersey"][dressed], reduction="sum")
    fallen = binary_cross_entropy_with_logits(
        outputs[posed][:, FALLEN], truth["fallen"][posed].float(), reduction="sum"
    )
    return jersey / dressed.sum().clamp(min=1) + fallen / posed.sum().clamp(min=1)


def train_verifier(
    network: nn.Module,
    pool: PatchPool,
    schedule: Schedule,
    device: torch.device,
    seed: int,
    *,
    features: Array | None = None,
    attributes: bool = False,
    keep_attributes_of: Callable[[Array], Array] | None = None,
    checkpoint: Path | None = None,
    title: str = "verifier",
) -> None:
    """`features` are a teacher's. Without renders to learn `attributes` from, a network that is
    being adapted is held to what its earlier self, `keep_attributes_of`, says.
    """
    distil = None
    if features is not None:
        layers = list(network.children())
        flatten = next(at for at, layer in enumerate(layers) if isinstance(layer, nn.Flatten))
        distil = FeatureLoss(features, layers[flatten - 1])
    trained = nn.ModuleList([network, *filter(None, [distil])])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    score_columns = torch.tensor(SCORE_COLUMNS, device=device)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, step, 1])
        pool.refresh(NEW_PATCHES_A_STEP, random)
        slots, patches = pool.draw(BATCH, random)
        truth = {
            name: torch.from_numpy(patches[name].copy()).to(device)
            for name in patches.dtype.names or ()
        }
        pixels = truth["pixels"].permute(0, 3, 1, 2).float()
        with fast_precision(device):
            outputs = network(pixels).float()
        logits = outputs.gather(1, score_columns[truth["class_id"], None])[:, 0]
        pool.remember_scores(slots, logits.detach().sigmoid().cpu().numpy())
        loss = verdict_loss(logits, outputs[:, BOX], truth)
        if attributes:
            loss = loss + ATTRIBUTE_WEIGHT * attribute_loss(outputs, truth)
        elif keep_attributes_of:
            before = torch.from_numpy(keep_attributes_of(pixels.contiguous().cpu().numpy()))
            drift = (outputs - before.to(device))[:, -ATTRIBUTE_COLUMNS:]
            loss = loss + ATTRIBUTE_WEIGHT * drift.abs().mean()
        return loss + FEATURE_WEIGHT * distil(patches["tokens"]) if distil else loss

    fit(trained, loss_at, schedule, title, checkpoint)
    if distil:
        distil.close()
