"""The layers of the sign reader: a shortened ResNet-18, and what sits on its features."""

from typing import Any

from torch import Tensor, nn

from dare_ros.signs.crops import FRAMING
from dare_ros.signs.manifest import Architecture
from dare_ros.training.backbones import Extractor, load_backbone

READER = Architecture(backbone="resnet18, three stages", views=2, input_size=80, pooled=True)
READER_WIDTH = 256  # the number of features of one view
BACKBONE_CREDIT = "resnet18.tv_in1k: torchvision's ImageNet weights (BSD-3-Clause)"
_FRAMING_DIVISOR = 4  # framings are small numbers, and this lets the layer learn at the usual scale


def reader_extractor() -> Extractor:
    """Return the first three stages of ResNet-18, with ImageNet weights."""
    extractor = load_backbone("resnet18", pooled=True, pretrained=True).extractor
    body: Any = extractor.body
    body.layer4 = nn.Identity()
    # The first layer stays fixed. It only finds edges, and costs the most to train.
    nn.Sequential(body.conv1, body.bn1).requires_grad_(False)
    return extractor


class FramingRegressor(nn.Module):
    """Predicts where the hand lies in its crop, from one view's features (N, width).

    The output has shape (N, 3), and is a framing as `dare_ros.signs.crops` describes it.
    """

    def __init__(self, width: int = READER_WIDTH) -> None:
        super().__init__()
        self.layer = nn.Linear(width, FRAMING)

    def forward(self, features: Tensor) -> Tensor:
        framing: Tensor = self.layer(features) / _FRAMING_DIVISOR
        return framing


class _MeanOfViews(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, features: Tensor) -> Tensor:
        return (features[:, : self.width] + features[:, self.width :]) / 2


def for_both_views(classifier: nn.Module, width: int = READER_WIDTH) -> nn.Module:
    """Wrap a classifier of one view's features so that it takes a pair's, by averaging the two.

    This is why the reader can learn from one view at a time, and still run on pairs.
    """
    return nn.Sequential(_MeanOfViews(width), classifier)
