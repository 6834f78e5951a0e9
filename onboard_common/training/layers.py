"""Convolution blocks. They are dense, since a CPU gains little from depthwise convolutions."""

import torch
from torch import Tensor, nn


def convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, prelu: bool = False
) -> nn.Sequential:
    """Return a convolution, a batch norm and a ReLU (or a PReLU).

    The padding keeps the output at the input's size divided by `stride`.
    """
    padding = 0 if size == stride else (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.PReLU(outputs) if prelu else nn.ReLU(),
    )


class Residual(nn.Module):
    """A residual block of one 3x3 convolution, which keeps the channels and the size."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = convolution(channels, channels)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.branch(features))
