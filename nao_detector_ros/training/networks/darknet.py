"""The networks of the paper's Table 2, in float or as XNOR networks.

The layer sizes are a reconstruction, since we had the paper's text without its figures.
"""

import math
from typing import NamedTuple

from torch import nn

from nao_detector_ros.training.networks.layers import (
    OUTPUT_GRID,
    Standardise,
    verifier_output_layer,
)
from nao_detector_ros.training.networks.xnor import Block, BlockNetwork
from onboard_common.training.layers import convolution


class Layer(NamedTuple):
    """One convolution, and the max pool that may follow it."""

    filters: int
    kernel: int = 3  # 0 makes the layer fully connected
    pool: int = 0  # the max pool's window, or 0 for no pool
    stride: int = 1


DESIGNS = {
    "alexnet": (
        Layer(96, 11, 3, 4),
        Layer(256, 5, 3),
        Layer(384),
        Layer(384),
        Layer(256, 3, 3),
        Layer(4096, 0),
        Layer(4096, 0),
    ),
    "darknet-cifar10": (
        *(Layer(128), Layer(128), Layer(128, 3, 2)),
        *(Layer(256), Layer(256), Layer(256, 3, 2)),
        *(Layer(512), Layer(512), Layer(512)),
    ),
    "darknet-cifar10-v2": (
        Layer(32, 3, 2),
        Layer(16, 1),
        Layer(64, 3, 2),
        Layer(32, 1),
        Layer(128),
        Layer(64, 1),
    ),
    "minidarknet-cifar10": (Layer(16, 3, 2), Layer(32, 3, 2), Layer(64)),
}


def _pooled(side: int, pool: int) -> int:
    """Return a map's side after a max pool with a window of `pool` and a stride of 2."""
    return (side - pool) // 2 + 1 if pool else side


def build_darknet(name: str, patch_size: int, binary: bool) -> BlockNetwork:
    """Build one of DESIGNS. With `binary`, all layers but the first and last are XNOR layers."""
    start, *rest = DESIGNS[name]
    first = nn.Sequential(Standardise(), convolution(3, start.filters, start.kernel, start.stride))
    if start.pool:
        first.append(nn.MaxPool2d(start.pool, 2))
    channels, side = start.filters, _pooled(math.ceil(patch_size / start.stride), start.pool)
    blocks = []
    for layer in rest:
        kernel, padding = layer.kernel or side, layer.kernel // 2
        blocks.append(Block(channels, layer.filters, kernel, padding, layer.pool, binary))
        channels, side = layer.filters, _pooled(side, layer.pool) if layer.kernel else 1
    window = max(side // OUTPUT_GRID, 1)
    last = nn.Sequential(
        nn.AvgPool2d(window),
        nn.BatchNorm2d(channels),
        nn.Flatten(),
        verifier_output_layer(channels * (side // window) ** 2),
    )
    return BlockNetwork(first, blocks, last)
