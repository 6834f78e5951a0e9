"""Proposer networks: for each 8x8 cell of a thumbnail, a logit and a box a class."""

from typing import NamedTuple

from torch import Tensor, nn

from nao_detector_ros.training.networks.layers import Standardise
from onboard_common.errors import InputError
from onboard_common.training.detection.heatmaps import heatmap_layer
from onboard_common.training.layers import Residual, convolution

STEM, FINE = 16, 32


class GridDesign(NamedTuple):
    stem_blocks: int
    fine_blocks: int
    coarse_width: int
    head_size: int
    context_blocks: int = 0


DESIGNS = {
    "grid-small": GridDesign(0, 1, 32, 1),
    "grid": GridDesign(1, 2, 64, 3),
    "pyramid": GridDesign(1, 2, 64, 3, 2),
}


class Context(nn.Module):
    """Adds what a coarser level sees."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        residuals = (Residual(width) for _ in range(blocks))
        self.branch = nn.Sequential(convolution(width, width, 3, 2), *residuals)

    def forward(self, features: Tensor) -> Tensor:
        return features + nn.functional.interpolate(self.branch(features), scale_factor=2.0)


class GridNetwork(nn.Module):
    """Fine features for small robots, plus coarse ones that see a near robot whole."""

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
        fine = self.fine(thumbnails)
        coarse = nn.functional.interpolate(self.coarse(fine), scale_factor=2.0)
        grid: Tensor = self.output(self.head(fine + coarse))
        return grid


def build_proposer(architecture: str, classes: int) -> GridNetwork:
    if architecture not in DESIGNS:
        raise InputError(f"unknown proposer {architecture!r}")
    return GridNetwork(DESIGNS[architecture], classes)
