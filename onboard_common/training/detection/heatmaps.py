"""Targets and loss for the grid that `onboard_common.detection.heatmap` decodes."""

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss

from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS, MAX_LOG_SIDE, PRIOR_SIDE
from onboard_common.training.losses import paired_overlap, quality_focal_loss

HEAT, BOX_WEIGHT, COUNTED, BOX = 0, 1, 2, slice(3, 7)
PRIOR_LOGIT = -4.0


def heatmap_layer(inputs: int, classes: int) -> nn.Conv2d:
    """The last layer of a heat-map network, which starts out finding nothing."""
    layer = nn.Conv2d(inputs, CHANNELS_PER_CLASS * classes, 1)
    layer.weight.data *= 0.1
    layer.bias = nn.Parameter(torch.tensor([PRIOR_LOGIT, 0, 0, 0, 0] * classes))
    return layer


def heatmap_targets(
    objects: Detections,
    shape: tuple[int, int, int],
    cell_size: float,
    spread: float = 1 / 7,
    min_heat: float = 0.15,
) -> Array:
    """Targets (rows, columns, classes, 7) for a grid of that `shape` over objects in pixels.

    HEAT is a Gaussian that is 1 in the cell of each box's centre, with a deviation of `spread`
    times the box's sides and at least half a cell, cut off at `min_heat`. BOX is the box, in cells,
    that gives a cell its heat, and BOX_WEIGHT sums to 1 over a box's cells. COUNTED is 0 in ignored
    regions.
    """
    targets = np.zeros((*shape, 7), np.float32)
    targets[..., COUNTED] = 1
    boxes, ignored = objects.xyxy / cell_size, objects.data["ignored"]
    for box, class_id in zip(boxes[ignored].astype(int), objects.class_id[ignored], strict=True):
        targets[box[1] : box[3] + 1, box[0] : box[2] + 1, class_id, COUNTED] = 0
    boxes = boxes[~ignored]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    deviations = np.maximum((boxes[:, 2:] - boxes[:, :2]) * spread, 0.5)
    squares = ((np.arange(max(shape[:2])) + 0.5 - centres[..., None]) / deviations[..., None]) ** 2
    across, down = (
        np.exp((each.min(1, keepdims=True) - each) / 2)
        for each in (squares[:, 0, : shape[1]], squares[:, 1, : shape[0]])
    )
    heats = down[:, :, None] * across[:, None]
    for box, class_id, heat in zip(boxes, objects.class_id[~ignored], heats, strict=True):
        own = np.nonzero(heat > np.maximum(targets[:, :, class_id, HEAT], min_heat))
        cells = np.ones((len(own[0]), 7), np.float32)
        cells[:, HEAT] = heat[own]
        cells[:, BOX_WEIGHT], cells[:, BOX] = cells[:, HEAT] / cells[:, HEAT].sum(), box
        targets[(*own, class_id)] = cells
    return targets


def heatmap_loss(grids: Tensor, targets: Tensor) -> Tensor:
    """For grids (batch, 5 * classes, rows, columns) and their stacked `heatmap_targets`."""
    # Channels last, so that the gradient has the layout in which the CPU's kernels are fast.
    cells = grids.permute(0, 2, 3, 1).float().unflatten(3, (-1, CHANNELS_PER_CLASS))
    warm = torch.nonzero(targets[..., HEAT], as_tuple=True)
    raw, wanted = cells[warm], targets[warm]
    heat, weight, truth = wanted[:, HEAT], wanted[:, BOX_WEIGHT], wanted[:, BOX]
    centres = torch.stack([warm[2], warm[1]], 1) + 0.5 + raw[:, 1:3]
    halves = PRIOR_SIDE * raw[:, 3:].clamp(max=MAX_LOG_SIDE).exp() / 2
    boxes = torch.cat([centres - halves, centres + halves], 1)
    box_loss: Tensor = (generalized_box_iou_loss(boxes, truth) * weight).sum()
    # A cell should score as high as its box is good, so that the best box wins suppression.
    quality = torch.zeros_like(targets[..., HEAT])
    quality[warm] = (paired_overlap(boxes.detach(), truth) / 0.7).clamp(0.3, 1) * heat.sqrt()
    # A large object has many cells; it must not outvote a small one.
    balance = targets[..., COUNTED].clone()
    balance[warm] = (3 * weight / heat).clamp(max=1).sqrt()
    score_loss = (quality_focal_loss(cells[..., 0], quality) * balance).sum()
    return (score_loss + 2 * box_loss) / weight.sum().clamp(min=1)
