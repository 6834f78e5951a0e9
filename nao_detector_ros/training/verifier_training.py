"""Train a verifier network."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from nao_detector_ros.training.patches import BACKGROUND_OVERLAP, PatchPool
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.losses import paired_overlap

BATCH = 96
REFINABLE_OVERLAP = 0.25
ROBOT_OVERLAP = 0.5


def verdict_loss(outputs: Tensor, overlap: Tensor, truth: Tensor, classify_only: bool) -> Tensor:
    """The score should say whether the refined box is a hit.

    With `classify_only` it says whether the proposal itself was one, as in the paper.
    """
    refinable = overlap >= REFINABLE_OVERLAP
    boxes, wanted = outputs[refinable, 1:], truth[refinable]
    fit_now = paired_overlap(boxes, wanted)
    box_loss = (1 - fit_now + 0.5 * (boxes - wanted).abs().mean(1)).sum() / refinable.sum().clamp(
        min=1
    )
    if classify_only:
        clear = (overlap < BACKGROUND_OVERLAP) | (overlap >= ROBOT_OVERLAP)
        is_robot = (overlap[clear] >= ROBOT_OVERLAP).float()
        # Both classes weigh the same, as they do in balanced accuracy.
        weight = (is_robot.numel() - is_robot.sum() + 1) / (is_robot.sum() + 1)
        return (
            binary_cross_entropy_with_logits(outputs[clear, 0], is_robot, pos_weight=weight)
            + 0.2 * box_loss
        )
    quality = torch.zeros_like(overlap)
    quality[refinable] = ((fit_now.detach() - 0.3) / 0.4).clamp(0, 1)
    return binary_cross_entropy_with_logits(outputs[:, 0], quality) + 1.5 * box_loss


def train_verifier(
    network: nn.Module,
    pool: PatchPool,
    schedule: Schedule,
    device: torch.device,
    seed: int,
    *,
    new_patches_a_step: int = BATCH // 4,
    classify_only: bool = False,
    checkpoint: Path | None = None,
    title: str = "verifier",
) -> None:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, step, 1])
        pool.refresh(new_patches_a_step, random)
        slots, patches = pool.draw(BATCH, random)
        pixels, overlap, boxes = (
            torch.from_numpy(part).to(device)
            for part in (patches.pixels, patches.overlap, patches.boxes)
        )
        with fast_precision(device):
            outputs = network(pixels).float()
        pool.remember_scores(slots, outputs[:, 0].detach().sigmoid().cpu().numpy())
        return verdict_loss(outputs, overlap, boxes, classify_only)

    fit(network, loss_at, schedule, title, checkpoint)
