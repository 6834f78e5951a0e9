"""The `default` detector: a weighted mean of the grids of two networks that err differently.

The head on DINOv2 recognises divers and hands in water that it has never seen, but it sees few
pixels. The network of `fast` knows less, but it sees small divers and gloves sharply, and judges a
diver's axis better. The two are trained apart, because a joint training would learn to trust the
small network, which is nearly perfect on the training waters.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dare_ros.divers.detector import BOX_CHANNELS, CLASSES
from dare_ros.training.divers.bank import FEATURES, SMALL_GRID
from dare_ros.training.divers.network import DetectionHead, FastNetwork
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS


@dataclass(frozen=True)
class EnsembleSettings:
    """The small network's share in each mean. The head on DINOv2 has the rest."""

    class_shares: tuple[float, ...] = (0.4, 0.3, 0.3, 0.8)
    """One for each of `CLASSES`. Raising one finds smaller objects, and fewer in new water."""
    attribute_share: float = 0.65
    """The share in the diver's axis, heading and posture."""


SETTINGS = EnsembleSettings()
TINY = 1e-6  # keeps a logarithm or a division finite


def _resized(grids: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """Resize grids to the rows and columns of `like`, and return them as `_split` does.

    A box is measured in cells, so it is converted to the new cells too.
    """
    scale = torch.stack([_length(like, axis) / _length(grids, axis) for axis in (3, 2)])
    scale = scale.reshape(2, 1, 1)
    boxes, attributes = _split(nn.functional.interpolate(grids, like.shape[2:], mode="bilinear"))
    logits, offsets, log_sides = boxes.split([1, 2, 2], 2)
    return torch.cat([logits, offsets * scale, log_sides + scale.log()], 2), attributes


def _length(grids: Tensor, axis: int) -> Tensor:
    """Return the length of an axis as a tensor, so that the export keeps it variable."""
    return torch.ones_like(grids[0, 0].select(3 - axis, 0), dtype=torch.float32).sum()


def _split(grids: Tensor) -> tuple[Tensor, Tensor]:
    """Return the boxes (N, classes, 5, rows, columns) and the attributes (N, 5, rows, columns)."""
    rows, columns = grids.shape[2:]
    boxes = grids[:, :BOX_CHANNELS].reshape(-1, len(CLASSES), CHANNELS_PER_CLASS, rows, columns)
    return boxes, grids[:, BOX_CHANNELS:]


def _weighted_mean(first: Tensor, first_weight: Tensor, second: Tensor, weight: Tensor) -> Tensor:
    return (first * first_weight + second * weight) / (first_weight + weight)


def mean_of_grids(head_grids: Tensor, small_grids: Tensor) -> Tensor:
    """Return one grid with the small network's cells.

    Its score is the weighted mean of the two probabilities. Its boxes and attributes are means too,
    but there each network also counts by its score, so that one which sees nothing has no say.
    """
    head_boxes, head_attributes = _resized(head_grids, small_grids)
    small_boxes, small_attributes = _split(small_grids)
    head_scores, small_scores = head_boxes[:, :, :1].sigmoid(), small_boxes[:, :, :1].sigmoid()

    shares = torch.tensor(SETTINGS.class_shares, device=small_grids.device).reshape(-1, 1, 1, 1)
    head_weights, small_weights = (1 - shares) * head_scores + TINY, shares * small_scores
    scores = (head_weights + small_weights).clamp(max=1 - TINY)
    shapes = _weighted_mean(
        head_boxes[:, :, 1:], head_weights, small_boxes[:, :, 1:], small_weights
    )
    boxes = torch.cat([(scores / (1 - scores)).log(), shapes], 2).flatten(1, 2)

    attributes = _weighted_mean(
        head_attributes,
        (1 - SETTINGS.attribute_share) * head_scores.amax(1).detach() + TINY,
        small_attributes,
        SETTINGS.attribute_share * small_scores.amax(1),
    )
    return torch.cat([boxes, attributes], 1)


class Ensemble(nn.Module):
    """The part of `default` after its two frozen networks. Only its head is trainable."""

    inputs = (FEATURES, SMALL_GRID)
    cell = FastNetwork.cell

    def __init__(self, head: DetectionHead | None = None) -> None:
        super().__init__()
        self.head = head or DetectionHead()

    def forward(self, features: Tensor, small_grids: Tensor) -> Tensor:
        """Turn DINOv2's features and the small network's grids into the final grids."""
        return mean_of_grids(self.head(features).float(), small_grids.float())


Network = DetectionHead | FastNetwork | Ensemble
