"""XNOR layers for training (Rastegari et al., 2016), and their export to packed bits."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nao_detector_ros.detection.manifest import float_files
from nao_detector_ros.xnor.network import PackedLayer, pack_weights, save_layers
from onboard_common.training.export import export_onnx


def binarise(values: Tensor) -> Tensor:
    """Return the sign as +1 or -1.

    The gradient passes unchanged where the value is between -1 and 1, and is zero elsewhere. This
    is the straight-through estimator.
    """
    clipped = values.clamp(-1, 1)
    return (values > 0).to(values.dtype) * 2 - 1 + (clipped - clipped.detach())


class Block(nn.Module):
    """Batch norm, convolution, ReLU and an optional max pool. `binary` makes it an XNOR layer."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, padding: int, pool: int, binary: bool
    ) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs)
        self.convolution = nn.Conv2d(inputs, outputs, kernel, padding=padding)
        self.kernel, self.padding, self.pool, self.binary = kernel, padding, pool, binary

    def forward(self, features: Tensor) -> Tensor:
        features = self.norm(features)
        features = torch.relu(self._xnor(features) if self.binary else self.convolution(features))
        return functional.max_pool2d(features, self.pool, 2) if self.pool else features

    def _xnor(self, features: Tensor) -> Tensor:
        """Convolve the signs of the features with the signs of the weights.

        The result is scaled by each filter's mean absolute weight (alpha), and by the mean absolute
        feature in each window.
        """
        weights, border = self.convolution.weight, [self.padding] * 4
        # Binary inputs are +1 or -1, so the padding is -1, as it is in the packed layer.
        signs = functional.pad(binarise(features), border, value=-1.0)
        sizes = functional.pad(features.abs().mean(1, keepdim=True), border)
        factors = functional.avg_pool2d(sizes, self.kernel, 1)
        alpha = weights.abs().mean((1, 2, 3), keepdim=True)
        scaled = functional.conv2d(signs, binarise(weights) * alpha) * factors
        return scaled + self.convolution.get_parameter("bias")[:, None, None].to(scaled.dtype)

    def packed(self) -> PackedLayer:
        """Return the same layer on packed bits, with the batch norm as a scale and a shift."""
        state = {name: values.cpu().numpy() for name, values in self.state_dict().items()}
        scale = state["norm.weight"] / np.sqrt(
            state["norm.running_var"] + np.float32(self.norm.eps)
        )
        weights = state["convolution.weight"]
        return PackedLayer(
            scale,
            state["norm.bias"] - scale * state["norm.running_mean"],
            pack_weights(weights),
            np.abs(weights).mean((1, 2, 3)),
            state["convolution.bias"],
            np.array([self.kernel, self.padding, self.pool]),
        )


class _Permute(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(self.axes)


class BlockNetwork(nn.Module):
    """Blocks between a first and a last part. Those two stay in float, since they lose most."""

    def __init__(self, first: nn.Module, blocks: list[Block], last: nn.Module) -> None:
        super().__init__()
        self.first, self.blocks, self.last = first, nn.Sequential(*blocks), last

    def forward(self, patches: Tensor) -> Tensor:
        outputs: Tensor = self.last(self.blocks(self.first(patches)))
        return outputs

    def export_packed(self, input_shape: tuple[int, ...], path: Path) -> None:
        """Write the blocks' bits to `path`, and the two float parts as ONNX files beside it."""
        self.cpu().eval()
        _, channels, height, width = self.blocks(self.first(torch.zeros(1, *input_shape))).shape
        first_file, last_file = float_files(path)
        export_onnx(nn.Sequential(self.first, _Permute(0, 2, 3, 1)), input_shape, first_file)
        export_onnx(
            nn.Sequential(_Permute(0, 3, 1, 2), self.last), (height, width, channels), last_file
        )
        save_layers(path, [block.packed() for block in self.blocks if isinstance(block, Block)])
