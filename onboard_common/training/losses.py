"""Loss terms for networks that find boxes."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def paired_overlap(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union, row by row."""
    sides = torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])
    shared = sides.clamp(min=0).prod(1)
    areas = sum((each[:, 2:] - each[:, :2]).clamp(min=0).prod(1) for each in (first, second))
    return shared / (areas - shared).clamp(min=1e-6)


def quality_focal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    """Cross-entropy toward a soft target, with easy cases turned down."""
    error = logits.sigmoid() - quality
    return binary_cross_entropy_with_logits(logits, quality, reduction="none") * error * error
