"""The sign reader's network."""

from typing import Any

from torch import Tensor, nn

from dare_ros.signs.crops import FRAMING
from dare_ros.signs.manifest import Architecture
from dare_ros.training.backbones import Extractor, load_backbone

READER = Architecture(backbone="resnet18, three stages", views=2, input_size=80, pooled=True)
READER_WIDTH = 256
BACKBONE_CREDIT = "resnet18.tv_in1k: torchvision's ImageNet weights (BSD-3-Clause)"


def reader_extractor(pretrained: bool) -> Extractor:
    extractor = load_backbone("resnet18", True, pretrained=pretrained).extractor
    body: Any = extractor.body
    body.layer4 = nn.Identity()
    # The first layer finds edges, and costs the most to train.
    nn.Sequential(body.conv1, body.bn1).requires_grad_(False)
    return extractor


class FramingHead(nn.Module):
    """Where in its crop the hand lies, from one view's features."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(READER_WIDTH, FRAMING)

    def forward(self, features: Tensor) -> Tensor:
        framing: Tensor = self.layer(features) / 4  # its numbers are small
        return framing


class BothViews(nn.Module):
    """A head that weighs its two channels equally, and so can learn from one view at a time."""

    def forward(self, features: Tensor) -> Tensor:
        return (features[:, :READER_WIDTH] + features[:, READER_WIDTH:]) / 2
