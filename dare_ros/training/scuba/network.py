"""The feature network of `scuba`: MediaPipe's small hand landmark network, without its last layer.

It is a MobileNet of inverted residual blocks (Zhang and others, *MediaPipe Hands*, 2020). Its batch
norms were folded into the convolutions before it was published.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu6
from torch.nn.utils import parametrize

from dare_ros.signs.manifest import Architecture, Normalisation
from dare_ros.training.backbones import Extractor

READER = Architecture(
    backbone="mediapipe hand landmarks lite", views=2, input_size=160, pooled=True
)
# The network was pretrained on hands of about 100 pixels, and reads smaller ones much worse.
# This margin, as `window_around` takes it, gives that size with little to spare.
MARGIN = 0.8
WIDTH = 672  # the number of features of one view
NORMALISATION = Normalisation(rgb_mean=(0, 0, 0), rgb_std=(1, 1, 1))
CREDIT = "MediaPipe's hand landmark network, by Google (Apache-2.0), fine-tuned"

_STRIDED_LAYERS = (0, 4, 10, 16, 34)
_FIRST_TRAINED_LAYER = 15  # earlier ones only find edges, and cost the most to train
_RELATIVE_RATE = 4  # the factor from the learning rate to a step, in units of a layer's own weights
_FEATURE_SCALE = 0.15  # keeps the steps of the classifiers small, although they have many inputs


class _Offset(nn.Module):
    """Trains a weight as an offset from its pretrained value.

    Weight decay then pulls toward what the network knew, and not toward zero. The offset is scaled
    to its layer, because folding the batch norms left the layers' sizes far apart.
    """

    def __init__(self, pretrained: Tensor) -> None:
        super().__init__()
        self.pretrained = nn.Buffer(pretrained.detach().clone())
        self.scale = _RELATIVE_RATE * float(self.pretrained.square().mean().sqrt())

    def forward(self, offset: Tensor) -> Tensor:
        return self.pretrained + self.scale * offset

    def right_inverse(self, weight: Tensor) -> Tensor:
        return (weight - self.pretrained) / self.scale


class LandmarkBody(nn.Module):
    """Maps RGB from 0 to 1, shape (N, 3, H, W), to features (N, WIDTH).

    `weights` is the file `landmarks.npz` that scripts/label_hands.py writes.
    """

    def __init__(self, weights: Path) -> None:
        super().__init__()
        with np.load(weights) as file:
            arrays = [torch.from_numpy(file[name]).float() for name in file.files]
        pairs = zip(arrays[::2], arrays[1::2], strict=True)
        self.layers = nn.ModuleList(_convolution(index, *pair) for index, pair in enumerate(pairs))
        self.standardise = nn.BatchNorm1d(WIDTH, affine=False, momentum=0.05)

    def forward(self, pixels: Tensor) -> Tensor:
        # TensorFlow pads a strided layer more at the end, and PyTorch more at the start. With the
        # picture and the kernels both turned by half a circle, the two agree.
        maps = pixels.flip(2, 3).contiguous(memory_format=torch.channels_last)
        layers = list(self.layers)
        for first in range(0, len(layers) - 2, 3):
            expand, depthwise, project = layers[first : first + 3]
            result = project(relu6(depthwise(relu6(expand(maps), True)), True))
            if expand.in_channels == project.out_channels:
                result += maps if depthwise.stride == (1, 1) else max_pool2d(maps, 2)
            maps = result
        expand, depthwise = layers[-2:]
        pooled = relu6(depthwise(relu6(expand(maps), True)), True).mean((2, 3))
        features: Tensor = _FEATURE_SCALE * self.standardise(pooled)
        return features

    def fold_offsets(self) -> None:
        """Replace each trained offset with the plain weight that it stands for, for the export."""
        for layer in filter(parametrize.is_parametrized, self.layers):
            parametrize.remove_parametrizations(layer, "weight")


def landmark_extractor(body: LandmarkBody) -> Extractor:
    """Return the body as a feature network that takes BGR bytes."""
    return Extractor(body, NORMALISATION)


def _convolution(index: int, weight: Tensor, bias: Tensor) -> nn.Conv2d:
    """Return one layer with its pretrained weights.

    Depthwise layers stay fixed. They hold few weights, and on a CPU their gradients are slow.
    """
    outputs, inputs, size, _ = weight.shape
    groups = outputs if inputs == 1 else 1
    stride = 2 if index in _STRIDED_LAYERS else 1
    layer = nn.Conv2d(inputs * groups, outputs, size, stride, size // 2, groups=groups)
    layer.load_state_dict({"weight": weight.flip(2, 3), "bias": bias})
    if groups > 1 or index < _FIRST_TRAINED_LAYER:
        return layer.requires_grad_(False)
    parametrize.register_parametrization(layer, "weight", _Offset(layer.weight))
    return layer
