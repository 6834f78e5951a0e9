"""Proposer networks: for each 8x8 cell of a thumbnail, a robot logit and a box."""

import timm
import torch
from torch import Tensor, nn

from nao_detector_ros.training.networks.layers import Residual, Standardise, convolution


class GridNetwork(nn.Module):
    """Fine features for small robots, plus coarse ones that see a near robot whole."""

    def __init__(self, fine: nn.Module, coarse: nn.Module, head: nn.Module, channels: int) -> None:
        super().__init__()
        self.fine, self.coarse, self.head = fine, coarse, head
        self.output = nn.Conv2d(channels, 5, 1)
        with torch.no_grad():
            self.output.weight *= 0.1
            self.output.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))

    def forward(self, thumbnails: Tensor) -> Tensor:
        fine = self.fine(thumbnails)
        coarse = nn.functional.interpolate(self.coarse(fine), scale_factor=2.0)
        grid: Tensor = self.output(self.head(fine + coarse))
        return grid


def _small(
    stem: list[nn.Module],
    stem_width: int,
    fine_blocks: int,
    coarse: int,
    coarse_blocks: int,
    head_size: int,
) -> GridNetwork:
    fine = 32
    return GridNetwork(
        nn.Sequential(
            Standardise(),
            *stem,
            convolution(stem_width, fine, 3, 2),
            *(Residual(fine) for _ in range(fine_blocks)),
        ),
        nn.Sequential(
            convolution(fine, coarse, 3, 2),
            *(Residual(coarse) for _ in range(coarse_blocks)),
            convolution(coarse, fine, 1),
        ),
        convolution(fine, fine, head_size),
        fine,
    )


def resnet_stages(pretrained: bool) -> tuple[nn.Module, nn.Module]:
    """ImageNet's ResNet-18 up to stride 8 (128 channels), and its next stage (256)."""
    layers = dict(timm.create_model("resnet18.tv_in1k", pretrained=pretrained).named_children())
    first = layers["conv1"]
    first.weight = nn.Parameter(first.get_parameter("weight").flip(1))  # our pixels are BGR
    early = nn.Sequential(
        Standardise(), *(layers[name] for name in ("conv1", "bn1", "act1", "maxpool", "layer1"))
    )
    early.requires_grad_(False)
    return nn.Sequential(early, layers["layer2"]), layers["layer3"]


def build_proposer(architecture: str, pretrained: bool = True) -> GridNetwork:
    if architecture == "grid":
        return _small([convolution(3, 16, 4, 4), Residual(16)], 16, 2, 64, 3, 3)
    if architecture == "grid-small":
        return _small([convolution(3, 16, 4, 4)], 16, 1, 32, 3, 1)
    fine, coarse = resnet_stages(pretrained)
    return GridNetwork(
        fine, nn.Sequential(coarse, convolution(256, 128, 1)), convolution(128, 64), 64
    )
