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


# The recipes use "pyramid". The others are those of format 1 models, which can be fine-tuned.
DESIGNS = {
    "grid-small": GridDesign(0, 1, 32, 1),
    "grid": GridDesign(1, 2, 64, 3),
    "pyramid": GridDesign(1, 2, 64, 3, 2),
}


class Context(nn.Module):
    """Adds features that are computed at half the resolution, and so see twice as far."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        residuals = (Residual(width) for _ in range(blocks))
        self.branch = nn.Sequential(convolution(width, width, 3, 2), *residuals)

    def forward(self, features: Tensor) -> Tensor:
        return features + nn.functional.interpolate(self.branch(features), scale_factor=2.0)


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
        blocks: list[nn.Module] = [Residual(width) for _ in range(3)]
        if design.context_blocks:
            blocks.insert(2, Context(width, design.context_blocks))
        self.coarse = nn.Sequential(
            convolution(FINE, width, 3, 2), *blocks, convolution(width, FINE, 1)
        )
        self.head = convolution(FINE, FINE, design.head_size)
        self.output = heatmap_layer(FINE, classes)

    def forward(self, thumbnails: Tensor) -> Tensor:
        """Map thumbnails (N, 3, height, width) to grids (N, 5 * classes, height / 8, width / 8)."""
        fine = self.fine(thumbnails)
        coarse = nn.functional.interpolate(self.coarse(fine), scale_factor=2.0)
        grid: Tensor = self.output(self.head(fine + coarse))
        return grid


def build_proposer(architecture: str, classes: int) -> GridNetwork:
    """Build one of DESIGNS with random weights."""
    if architecture not in DESIGNS:
        raise InputError(f"unknown proposer {architecture!r}")
    return GridNetwork(DESIGNS[architecture], classes)
