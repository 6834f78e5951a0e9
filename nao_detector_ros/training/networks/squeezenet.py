"""The SqueezeNet family of the paper's Table 1.

The layer sizes are a reconstruction, since we had the paper's text without its figures.
"""

import re
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from nao_detector_ros.training.networks.layers import (
    OUTPUT_GRID,
    Standardise,
    verifier_output_layer,
)
from onboard_common.training.layers import convolution

POOL = (0, 0)  # the stage that is a max pool
LAST_FILTERS = 16


class Fire(nn.Module):
    """SqueezeNet's fire module: a narrow 1x1 convolution feeds 1x1 and 3x3 ones, side by side.

    The paper's extended module adds 5x5 ones.
    """

    def __init__(self, inputs: int, squeeze: int, expand: int, extended: bool) -> None:
        super().__init__()
        sizes = (1, 3, 5) if extended else (1, 3)
        self.squeeze = convolution(inputs, squeeze, 1)
        self.expand = nn.ModuleList(convolution(squeeze, expand, size) for size in sizes)
        self.outputs = expand * len(sizes)

    def forward(self, features: Tensor) -> Tensor:
        squeezed = self.squeeze(features)
        return torch.cat([bank(squeezed) for bank in self.expand], 1)


class PooledPrelu(nn.Sequential):
    """A convolution with PReLU, followed by a max pool of `window` pixels a side.

    PReLU is slow in ONNX Runtime. The largest output in a window comes from its least or its
    greatest input, so this pools first and applies PReLU to only those two.
    """

    window = 1

    def forward(self, pixels: Tensor) -> Tensor:
        weights, norm, prelu = self
        features = norm(weights(pixels))
        greatest, least = max_pool2d(features, self.window), -max_pool2d(-features, self.window)
        return torch.maximum(*prelu(torch.stack([greatest, least], 2)).unbind(2))


@dataclass(frozen=True)
class SqueezeDesign:
    """The shape of one SqueezeNet. Its `name` holds all of it, so a manifest needs only that."""

    first_filters: int
    stages: tuple[tuple[int, int], ...]  # fire modules as (squeeze, expand), and POOLs
    prelu: bool = False  # in the first layer, in place of ReLU
    extended: bool = False  # whether the fire modules have 5x5 filters
    original: bool = False  # SqueezeNet's strided 7x7 first layer and overlapping pools

    @property
    def name(self) -> str:
        """A name such as `squeeze16-p-f16x16-prelu`, where p is a pool and f a fire module."""
        stages = ["p" if stage == POOL else "f{}x{}".format(*stage) for stage in self.stages]
        flags = [flag for flag in ("prelu", "extended", "original") if getattr(self, flag)]
        return "-".join([f"squeeze{self.first_filters}", *stages, *flags])

    @classmethod
    def named(cls, name: str) -> "SqueezeDesign | None":
        """Return the design that has this name here or in the paper, or None."""
        pattern = r"squeeze(\d+)((?:-p|-f\d+x\d+)*)(-prelu)?(-extended)?(-original)?"
        if not (match := re.fullmatch(pattern, _PAPER_DESIGNS.get(name, name))):
            return None
        stages = tuple(
            (int(a or 0), int(b or 0)) for a, b in re.findall(r"-(?:p|f(\d+)x(\d+))", match[2])
        )
        return cls(int(match[1]), stages, *map(bool, match.groups()[2:]))

    def build(self, patch_size: int) -> nn.Module:
        """Build the network with random weights, for square patches of `patch_size` pixels."""
        size, stride = (7, 2) if self.original else (3, 1)
        first = convolution(3, self.first_filters, size, stride, self.prelu)
        pooled = PooledPrelu(*first) if self.prelu and not self.original else None
        layers: list[nn.Module] = [Standardise(), pooled or first]
        channels, side = self.first_filters, patch_size // stride
        for stage in (POOL, *self.stages):
            if stage == POOL:
                side //= 2
                if pooled:
                    pooled.window *= 2
                pool = nn.MaxPool2d(3, 2, 1) if self.original else nn.MaxPool2d(2)
                # The placeholder keeps the layers' numbers, by which stored weights are found.
                layers.append(nn.Identity() if pooled else pool)
            else:
                fire, pooled = Fire(channels, *stage, self.extended), None
                layers.append(fire)
                channels = fire.outputs
        window = max(side // OUTPUT_GRID, 1)
        layers += [convolution(channels, LAST_FILTERS, 1), nn.AvgPool2d(window), nn.Flatten()]
        return nn.Sequential(*layers, verifier_output_layer(LAST_FILTERS * (side // window) ** 2))


_PAPER_DESIGNS = {
    "squeezenet": "squeeze96-f16x64-f16x64-f32x128-p-f32x128-f48x192-f48x192-f64x256-p-f64x256"
    "-original",
    "minisqueezenet2": "squeeze32-f16x32-f16x32-p-f16x48-prelu",
    "minisqueezenet3": "squeeze16-f8x16-p-f16x32-prelu",
    "minisqueezenet4": "squeeze16-p-f16x16-prelu-extended",
}
