"""Loss terms for networks that find boxes."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def paired_overlap(first: Tensor, second: Tensor) -> Tensor:
    """Return the IoU (N,) of each box of `first` (N, 4) with the same row of `second` (N, 4)."""
    sides = torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])
    shared = sides.clamp(min=0).prod(1)
    areas = sum((each[:, 2:] - each[:, :2]).clamp(min=0).prod(1) for each in (first, second))
    return shared / (areas - shared).clamp(min=1e-6)


def quality_focal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    """Return the quality focal loss of each logit (Li and others, 2020).

    It is the cross-entropy toward a target from 0 to 1, times the squared error, so that the many
    easy cases count for little.
    """
    error = logits.sigmoid() - quality
    return binary_cross_entropy_with_logits(logits, quality, reduction="none") * error * error
