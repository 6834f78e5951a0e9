"""Proposer networks: for each 8x8 cell of a thumbnail, a robot logit and a box."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nao_detector_ros.training.networks.layers import Residual, Standardise, convolution
from onboard_common.errors import InputError

STEM, FINE = 16, 32


class GridDesign(NamedTuple):
    stem_blocks: int
    fine_blocks: int
    coarse_width: int
    head_size: int


DESIGNS = {
    "grid-small": GridDesign(0, 1, 32, 1),
    "grid": GridDesign(1, 2, 64, 3),
}


class GridNetwork(nn.Module):
    """Fine features for small robots, plus coarse ones that see a near robot whole."""

    def __init__(self, design: GridDesign) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Standardise(),
            convolution(3, STEM, 4, 4),
            *(Residual(STEM) for _ in range(design.stem_blocks)),
            convolution(STEM, FINE, 3, 2),
            *(Residual(FINE) for _ in range(design.fine_blocks)),
        )
        self.coarse = nn.Sequential(
            convolution(FINE, design.coarse_width, 3, 2),
            *(Residual(design.coarse_width) for _ in range(3)),
            convolution(design.coarse_width, FINE, 1),
        )
        self.head = convolution(FINE, FINE, design.head_size)
        self.output = nn.Conv2d(FINE, 5, 1)
        with torch.no_grad():
            self.output.weight *= 0.1
            self.output.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))

    def forward(self, thumbnails: Tensor) -> Tensor:
        fine = self.fine(thumbnails)
        coarse = nn.functional.interpolate(self.coarse(fine), scale_factor=2.0)
        grid: Tensor = self.output(self.head(fine + coarse))
        return grid


def build_proposer(architecture: str) -> GridNetwork:
    if architecture not in DESIGNS:
        raise InputError(f"unknown proposer {architecture!r}")
    return GridNetwork(DESIGNS[architecture])
