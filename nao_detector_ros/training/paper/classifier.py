"""Train a network to tell a proposal on a robot from one on the background, as the paper does."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from nao_detector_ros.detection.sampling import OUTSIDE
from nao_detector_ros.training.data.patches import BACKGROUND_OVERLAP, PatchCutter
from onboard_common.arrays import Array
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.loop import Schedule, fast_precision, fit

ROBOT_OVERLAP = 0.5
# In a venue that it has not seen, a network loses far more recall than specificity.
ROBOT_WEIGHT = 2.0
DEGRADED_TOGETHER = 4


def cut_examples(cutter: PatchCutter, count: int, seed: int) -> tuple[Array, Array]:
    """Robot and background patches, (N, side, side, 3) uint8 each and `count` or more in all."""
    random, robots, background = np.random.default_rng(seed), [], []
    while count > 0:
        patches = cutter(random)
        robots.append(patches["pixels"][patches["overlap"] >= ROBOT_OVERLAP])
        background.append(patches["pixels"][patches["overlap"] < BACKGROUND_OVERLAP])
        count -= len(robots[-1]) + len(background[-1])
    return np.concatenate(robots), np.concatenate(background)


def _augmented(patches: Array, random: np.random.Generator) -> Array:
    """In another light, and half of them mirrored. What lies outside the frame stays grey."""
    groups = patches.reshape(-1, DEGRADED_TOGETHER * patches.shape[1], *patches.shape[2:])
    changed = np.stack([degrade(group, random) for group in groups]).reshape(patches.shape)
    is_outside = patches == OUTSIDE
    changed[is_outside[..., 0] & is_outside[..., 1] & is_outside[..., 2]] = OUTSIDE
    changed[::2] = changed[::2, :, ::-1]
    return changed


def train_classifier(
    network: nn.Module,
    examples: tuple[Array, Array],
    schedule: Schedule,
    batch: int,
    device: torch.device,
    seed: int,
    checkpoint: Path | None,
    title: str,
) -> None:
    """Half of a batch is robots. Background is drawn more often the more it fooled the network."""
    (robots, background), half = examples, batch // 2
    priority = np.ones(len(background))
    is_robot = (torch.arange(batch, device=device) % 4 < 2).float()  # so that no light is a class's
    weight = torch.tensor(ROBOT_WEIGHT, device=device)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random, cumulative = np.random.default_rng([seed, step]), priority.cumsum()
        drawn = np.searchsorted(cumulative, random.random(half) * cumulative[-1])
        pairs = (robots[random.integers(len(robots), size=half)], background[drawn])
        patches = np.hstack([each.reshape(-1, 2, *each.shape[1:]) for each in pairs])
        pixels = torch.from_numpy(_augmented(patches.reshape(batch, *robots.shape[1:]), random))
        with fast_precision(device):
            logits = network(pixels.to(device).permute(0, 3, 1, 2).float())[:, 0].float()
        priority[drawn] = 0.4 + 2.5 * logits[is_robot == 0].detach().sigmoid().cpu().numpy()
        return binary_cross_entropy_with_logits(logits, is_robot, pos_weight=weight)

    fit(network, loss_at, schedule, title, checkpoint)
