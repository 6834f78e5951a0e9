"""Pieces that the networks share."""

import torch
from torch import Tensor, nn

VERIFIER_OUTPUTS = 5
VARIANCE_FLOOR = 64.0  # keeps the noise of bare carpet small
# A verifier's box starts near the proposal, which fills about this much of its window.
BOX_PRIOR = (-0.55, -0.7, 0.55, 0.7)


class Standardise(nn.Module):
    """Remove each channel's level and contrast, and so most of the light's colour."""

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.training:
            return nn.functional.instance_norm(pixels, eps=VARIANCE_FLOOR)
        # The same sum, several times faster in PyTorch; the form above is faster in ONNX Runtime.
        centred = pixels - pixels.mean((2, 3), keepdim=True)
        scale = (centred.square().mean((2, 3), keepdim=True) + VARIANCE_FLOOR).rsqrt()
        return (centred * scale).contiguous(memory_format=torch.channels_last)


def convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, prelu: bool = False
) -> nn.Sequential:
    padding = 0 if size == stride else (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.PReLU(outputs) if prelu else nn.ReLU(),
    )


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = convolution(channels, channels)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.branch(features))


def verdict_layer(inputs: int) -> nn.Linear:
    """The last layer of a verifier: a robot logit and a box."""
    layer = nn.Linear(inputs, VERIFIER_OUTPUTS)
    with torch.no_grad():
        layer.weight *= 0.1
        layer.bias.copy_(torch.tensor([0.0, *BOX_PRIOR]))
    return layer
