"""Targets and loss for a heat-map detector.

Such a network gives a score and a box for each class in each cell of a grid.
`onboard_common.detection.heatmap` describes the layout, and decodes it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss

from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS, MAX_LOG_SIDE, PRIOR_SIDE
from onboard_common.training.losses import paired_overlap, quality_focal_loss

# The channels of a cell's target for one class.
HEAT = 0  # 1 at an object's centre, falling to 0
BOX_WEIGHT = 1  # the heat, scaled to sum to 1 over an object's cells
COUNTED = 2  # 0 in an ignored region, and else 1
BOX = slice(3, 7)  # the object's box, in cells
TARGET_CHANNELS = 7


@dataclass(frozen=True)
class HeatmapLossSettings:
    """How a heat-map network is scored in training."""

    prior_logit: float = -4.0  # a new network's score everywhere; raising it starts with more noise
    good_iou: float = 0.7  # a box with this IoU earns the full score; raising it lowers all scores
    min_quality: float = 0.3  # the score that a poor box at an object's centre still earns
    # An object whose heat sums to more than this has its cells weighted down, so that large
    # objects do not outvote small ones.
    max_heat_sum: float = 3.0
    box_weight: float = 2.0  # of the box loss, beside the score loss


SETTINGS = HeatmapLossSettings()


def heatmap_layer(inputs: int, classes: int) -> nn.Conv2d:
    """Return the last layer of a heat-map network, initialised to find nothing."""
    layer = nn.Conv2d(inputs, CHANNELS_PER_CLASS * classes, 1)
    layer.weight.data *= 0.1
    layer.bias = nn.Parameter(torch.tensor([SETTINGS.prior_logit, 0, 0, 0, 0] * classes))
    return layer


def heatmap_targets(
    objects: Detections,
    shape: tuple[int, int, int],
    cell_size: float,
    spread: float = 1 / 7,
    min_heat: float = 0.15,
) -> Array:
    """Return the targets (rows, columns, classes, 7) for a grid of `shape` over labels in pixels.

    Each object warms the cells around its centre with a Gaussian that peaks at 1. Its standard
    deviation is `spread` times the box's sides, and at least half a cell. Heat under `min_heat` is
    dropped. A cell that two objects warm belongs to the one that warms it more. The channels are
    described at HEAT, above.
    """
    targets = np.zeros((*shape, TARGET_CHANNELS), np.float32)
    targets[..., COUNTED] = 1
    boxes, ignored = objects.xyxy / cell_size, objects.data["ignored"]
    for box, class_id in zip(boxes[ignored].astype(int), objects.class_id[ignored], strict=True):
        targets[box[1] : box[3] + 1, box[0] : box[2] + 1, class_id, COUNTED] = 0
    boxes = boxes[~ignored]
    heats = _gaussians(boxes, shape[0], shape[1], spread)
    for box, class_id, heat in zip(boxes, objects.class_id[~ignored], heats, strict=True):
        own = np.nonzero(heat > np.maximum(targets[:, :, class_id, HEAT], min_heat))
        cells = np.ones((len(own[0]), TARGET_CHANNELS), np.float32)
        cells[:, HEAT] = heat[own]
        cells[:, BOX_WEIGHT], cells[:, BOX] = cells[:, HEAT] / cells[:, HEAT].sum(), box
        targets[(*own, class_id)] = cells
    return targets


def _gaussians(boxes: Array, rows: int, columns: int, spread: float) -> Array:
    """Return a Gaussian (N, rows, columns) for each box in cells, scaled to peak at exactly 1."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    deviations = np.maximum((boxes[:, 2:] - boxes[:, :2]) * spread, 0.5)
    cell_centres = np.arange(max(rows, columns)) + 0.5
    squares = ((cell_centres - centres[..., None]) / deviations[..., None]) ** 2
    across, down = (
        np.exp((each.min(1, keepdims=True) - each) / 2)
        for each in (squares[:, 0, :columns], squares[:, 1, :rows])
    )
    return np.asarray(down[:, :, None] * across[:, None])


def heatmap_loss(grids: Tensor, targets: Tensor) -> Tensor:
    """Return the loss for each object, averaged over the batch.

    `grids` is (batch, 5 * classes, rows, columns), and `targets` are the stacked `heatmap_targets`.
    Warm cells learn their object's box. Every counted cell learns a score that says how good its
    box is, so that the best box wins non-maximum suppression.
    """
    # Channels last, so that the gradient has the layout in which the CPU's kernels are fast.
    cells = grids.permute(0, 2, 3, 1).float().unflatten(3, (-1, CHANNELS_PER_CLASS))
    warm = torch.nonzero(targets[..., HEAT], as_tuple=True)
    raw, wanted = cells[warm], targets[warm]
    heat, weight, truth = wanted[:, HEAT], wanted[:, BOX_WEIGHT], wanted[:, BOX]
    centres = torch.stack([warm[2], warm[1]], 1) + 0.5 + raw[:, 1:3]
    halves = PRIOR_SIDE * raw[:, 3:].clamp(max=MAX_LOG_SIDE).exp() / 2
    boxes = torch.cat([centres - halves, centres + halves], 1)
    box_loss: Tensor = (generalized_box_iou_loss(boxes, truth) * weight).sum()
    quality = torch.zeros_like(targets[..., HEAT])
    fit = paired_overlap(boxes.detach(), truth) / SETTINGS.good_iou
    quality[warm] = fit.clamp(SETTINGS.min_quality, 1) * heat.sqrt()
    balance = targets[..., COUNTED].clone()
    balance[warm] = (SETTINGS.max_heat_sum * weight / heat).clamp(max=1).sqrt()
    score_loss = (quality_focal_loss(cells[..., 0], quality) * balance).sum()
    return (score_loss + SETTINGS.box_weight * box_loss) / weight.sum().clamp(min=1)
