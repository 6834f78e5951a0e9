"""The proposer networks.

For each 8x8 cell of a thumbnail and each class, a proposer gives a logit and a box, in the layout
that `onboard_common.detection.heatmap` decodes.
"""

from typing import NamedTuple

from torch import Tensor, nn

from nao_detector_ros.training.networks.layers import Standardise
from onboard_common.errors import InputError
from onboard_common.training.detection.heatmaps import heatmap_layer
from onboard_common.training.layers import Residual, convolution

STEM = 16  # channels at stride 4
FINE = 32  # channels at stride 8


class GridDesign(NamedTuple):
    """The depths and widths of a proposer. A stride is in thumbnail pixels a cell."""

    stem_blocks: int  # residual blocks at stride 4
    fine_blocks: int  # residual blocks at stride 8
    coarse_width: int  # channels at stride 16
    head_size: int  # the kernel of the last hidden convolution
    context_blocks: int = 0  # residual blocks at stride 32
    context_levels: int = 1  # with 2, there are as many blocks at stride 64
    coarse_blocks: int = 3  # residual blocks at stride 16


# The recipes use the last two. The others are those of earlier models, which can be fine-tuned.
DESIGNS = {
    "grid-small": GridDesign(0, 1, 32, 1),
    "grid": GridDesign(1, 2, 64, 3),
    "pyramid": GridDesign(1, 2, 64, 3, 2),
    "deep-pyramid": GridDesign(0, 1, 64, 3, 1, context_levels=2, coarse_blocks=2),
    "deep-pyramid-light": GridDesign(0, 1, 64, 1, 1, context_levels=2, coarse_blocks=2),
}


class Context(nn.Module):
    """Adds features that are computed at half the resolution, and so see twice as far.

    With more than one of `levels`, those features get such a context of their own.
    """

    def __init__(self, width: int, blocks: int, levels: int = 1) -> None:
        super().__init__()
        inner = [Context(width, blocks, levels - 1)] if levels > 1 else []
        residuals = (Residual(width) for _ in range(blocks))
        self.branch = nn.Sequential(convolution(width, width, 3, 2), *inner, *residuals)

    def forward(self, features: Tensor) -> Tensor:
        return features + _enlarged(self.branch(features), features)


def _enlarged(coarse: Tensor, fine: Tensor) -> Tensor:
    """Repeat each cell of `coarse` 2x2 times, up to the size of `fine`, whose sides may be odd."""
    # For an odd side, a factor just under 2 drops the last cell and moves no other.
    factors = [2 - 0.1 * (int(side) % 2) / int(side) for side in fine.shape[2:]]
    enlarged: Tensor = nn.functional.interpolate(coarse, scale_factor=factors)
    return enlarged


class GridNetwork(nn.Module):
    """A small feature pyramid.

    Its fine branch (stride 8) finds small robots. Its coarse branch (stride 16) sees a near robot
    whole. The output is computed from their sum.
    """

    def __init__(self, design: GridDesign, classes: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Standardise(),
            convolution(3, STEM, 4, 4),
            *(Residual(STEM) for _ in range(design.stem_blocks)),
            convolution(STEM, FINE, 3, 2),
            *(Residual(FINE) for _ in range(design.fine_blocks)),
        )
        width = design.coarse_width
        blocks: list[nn.Module] = [Residual(width) for _ in range(design.coarse_blocks)]
        if design.context_blocks:
            blocks.insert(-1, Context(width, design.context_blocks, design.context_levels))
        self.coarse = nn.Sequential(
            convolution(FINE, width, 3, 2), *blocks, convolution(width, FINE, 1)
        )
        self.head = convolution(FINE, FINE, design.head_size)
        self.output = heatmap_layer(FINE, classes)

    def forward(self, thumbnails: Tensor) -> Tensor:
        """Map thumbnails (N, 3, height, width) to grids (N, 5 * classes, height / 8, width / 8)."""
        fine = self.fine(thumbnails)
        coarse = _enlarged(self.coarse(fine), fine)
        grid: Tensor = self.output(self.head(fine + coarse))
        return grid


def build_proposer(architecture: str, classes: int) -> GridNetwork:
    """Build one of DESIGNS with random weights."""
    if architecture not in DESIGNS:
        raise InputError(f"unknown proposer {architecture!r}")
    return GridNetwork(DESIGNS[architecture], classes)
