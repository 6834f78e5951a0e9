"""Train a proposer network."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss

from nao_detector_ros.detection.manifest import ProposerSpec
from nao_detector_ros.detection.proposers import CELL, MAX_LOG_SIDE, PRIOR_SIDE
from nao_detector_ros.detection.sampling import Sampler
from nao_detector_ros.training.colours import recolour
from nao_detector_ros.training.scenes import SceneMaker
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.losses import paired_overlap, quality_focal_loss

BATCH = 16


def grid_targets(robots: Array, unsure: Array, rows: int, columns: int) -> Array:
    """For boxes in cells: (nearness to a centre, box weight, counted, the box) for each cell."""
    targets = np.zeros((7, rows, columns), np.float32)
    targets[2] = 1
    for left, top, right, bottom in unsure:
        targets[2, int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 0
    xs, ys = np.arange(columns) + 0.5, np.arange(rows)[:, None] + 0.5
    for box in robots:
        x, y = (box[:2] + box[2:]) / 2
        spread_x, spread_y = np.maximum((box[2:] - box[:2]) / 7, 0.5)
        nearness = np.exp(-(((xs - x) / spread_x) ** 2 + ((ys - y) / spread_y) ** 2) / 2)
        nearness /= nearness.max()
        own = (nearness > 0.15) & (nearness > targets[0])
        targets[0][own] = nearness[own]
        targets[1][own] = nearness[own] / nearness[own].sum()
        targets[2][own] = 1
        targets[3:, own] = box[:, None]
    return targets


def grid_loss(grid: Tensor, targets: Tensor) -> Tensor:
    nearness, weight, counted = targets[:, 0], targets[:, 1], targets[:, 2]
    image, row, column = torch.nonzero(nearness, as_tuple=True)
    raw, truth = grid[image, 1:, row, column], targets[image, 3:, row, column]
    centre = torch.stack([column, row], 1) + 0.5 + raw[:, :2]
    half = PRIOR_SIDE * raw[:, 2:].clamp(max=MAX_LOG_SIDE).exp() / 2
    boxes = torch.cat([centre - half, centre + half], 1)
    share = weight[image, row, column]
    robots = share.sum().clamp(min=1)
    box_loss: Tensor = (generalized_box_iou_loss(boxes, truth) * share).sum() / robots
    # A cell should score as high as its box is good, so that the best box wins suppression.
    quality = torch.zeros_like(nearness)
    fit_now = (paired_overlap(boxes.detach(), truth) / 0.8).clamp(0.2, 1)
    quality[image, row, column] = fit_now * nearness[image, row, column].sqrt()
    # A large robot has many cells; it must not outvote a small one.
    balance = counted.clone()
    balance[image, row, column] = (3 * share / nearness[image, row, column]).clamp(max=1).sqrt()
    score_loss = (quality_focal_loss(grid[:, 0], quality) * balance).sum() / robots
    return score_loss + 2 * box_loss


def _batch(
    scenes: SceneMaker, spec: ProposerSpec, random: np.random.Generator
) -> tuple[Array, list[tuple[Array, Array]]]:
    thumbnails, boxes = [], []
    for _ in range(BATCH):
        scene = scenes.make(random, 2 * spec.width, 2 * spec.height)
        thumbnails.append(Sampler(Frame(scene.pixels)).whole(spec.width, spec.height)[0])
        boxes.append((scene.robots / (2 * CELL), scene.unsure / (2 * CELL)))
    return np.stack(thumbnails), boxes


def train_proposer(
    network: nn.Module,
    spec: ProposerSpec,
    scenes: SceneMaker,
    schedule: Schedule,
    device: torch.device,
    seed: int,
    checkpoint: Path | None = None,
) -> None:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rows, columns = spec.height // CELL, spec.width // CELL

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, step])
        thumbnails, boxes = _batch(scenes, spec, random)
        for thumbnail in thumbnails:
            recolour(thumbnail, random)
        targets = np.stack([grid_targets(*pair, rows, columns) for pair in boxes])
        with fast_precision(device):
            grid = network(torch.from_numpy(thumbnails).to(device))
        return grid_loss(grid.float(), torch.from_numpy(targets).to(device))

    fit(network, loss_at, schedule, "proposer", checkpoint)
