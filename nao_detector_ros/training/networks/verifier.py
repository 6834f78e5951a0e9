"""Build and export verifier networks by name.

A verifier maps patches (N, 3, side, side) to rows in the layout of `OutputColumns`.
"""

import math
from pathlib import Path
from typing import NamedTuple

from torch import nn

from nao_detector_ros.detection.manifest import VerifierSpec
from nao_detector_ros.detection.verifier import OutputColumns
from nao_detector_ros.training.networks import darknet
from nao_detector_ros.training.networks.layers import Standardise, verifier_output_layer
from nao_detector_ros.training.networks.squeezenet import SqueezeDesign
from nao_detector_ros.training.networks.xnor import BlockNetwork
from onboard_common.errors import InputError
from onboard_common.training.export import export_onnx
from onboard_common.training.layers import Residual, convolution


class ResidualDesign(NamedTuple):
    """The widths and the depth of a residual verifier. A stride is in patch pixels a cell."""

    middle_width: int  # channels at stride 4
    last_width: int  # channels at strides 8 and 16
    hidden_width: int  # of the fully connected layer
    blocks: int  # residual blocks at stride 8; stride 16 has one fewer


RESIDUAL_DESIGNS = {
    "residual-small": ResidualDesign(32, 32, 48, 1),
    "residual": ResidualDesign(32, 48, 64, 1),
    "residual-large": ResidualDesign(32, 64, 128, 2),
}
XNOR_SUFFIX = "-xnor"
PATCH_SIZES = {
    "residual-large": 48,
    "residual": 40,
    "residual-small": 32,
    "resnet18": 64,
    "squeezenet": 64,
    "minisqueezenet2": 32,
    "minisqueezenet3": 24,
    "minisqueezenet4": 24,
} | {
    name + suffix: 64 if name == "alexnet" else 24
    for name in darknet.DESIGNS
    for suffix in ("", XNOR_SUFFIX)
}


def _residual_verifier(design: ResidualDesign, spec: VerifierSpec) -> nn.Module:
    """Build it from plain convolutions, which ONNX Runtime runs far faster than fire modules."""
    middle, last, hidden, blocks = design
    return nn.Sequential(
        Standardise(keep_colour=spec.attributes),
        convolution(3, 16, 3, 2),
        convolution(16, middle, 3, 2),
        Residual(middle),
        convolution(middle, last, 3, 2),
        *(Residual(last) for _ in range(blocks)),
        convolution(last, last, 3, 2),
        *(Residual(last) for _ in range(blocks - 1)),
        nn.Flatten(),
        nn.Linear(last * math.ceil(spec.patch_size / 16) ** 2, hidden),
        nn.ReLU(),
        verifier_output_layer(hidden, OutputColumns.of(spec).count),
    )


def _resnet_verifier(patch_size: int, pretrained: bool) -> nn.Module:
    """Build a verifier on ImageNet's ResNet-18 up to stride 16, with its first stage frozen."""
    import timm  # only here, since it is slow to import

    layers = dict(timm.create_model("resnet18.tv_in1k", pretrained=pretrained).named_children())
    first = layers["conv1"]
    first.weight = nn.Parameter(first.get_parameter("weight").flip(1))  # our pixels are BGR
    early = nn.Sequential(*(layers[name] for name in ("conv1", "bn1", "act1", "maxpool", "layer1")))
    early.requires_grad_(False)
    return nn.Sequential(
        Standardise(),
        early,
        layers["layer2"],
        layers["layer3"],
        convolution(256, 64, 1),
        nn.Flatten(),
        verifier_output_layer(64 * (patch_size // 16) ** 2),
    )


def build_verifier(spec: VerifierSpec, pretrained: bool = True) -> nn.Module:
    """Build the spec's network. `pretrained` downloads weights for the one design that has them.

    Only RESIDUAL_DESIGNS can have attributes, feet, or classes besides the robot.
    """
    architecture, patch_size = spec.architecture, spec.patch_size
    if architecture in RESIDUAL_DESIGNS:
        return _residual_verifier(RESIDUAL_DESIGNS[architecture], spec)
    if architecture == "resnet18":
        return _resnet_verifier(patch_size, pretrained)
    if design := SqueezeDesign.named(architecture):
        return design.build(patch_size)
    if (name := architecture.removesuffix(XNOR_SUFFIX)) in darknet.DESIGNS:
        return darknet.build_darknet(name, patch_size, binary=name != architecture)
    raise InputError(f"unknown verifier {architecture!r}")


def verifier_spec(
    architecture: str, patch_size: int | None = None, passes: int = 1
) -> VerifierSpec:
    """Return the spec of a verifier for robots only, by default at its usual patch size."""
    if patch_size is None and architecture not in PATCH_SIZES:
        raise InputError(
            f"unknown verifier {architecture!r}; choose one of {', '.join(PATCH_SIZES)}"
        )
    return VerifierSpec(
        file="verifier.npz" if architecture.endswith(XNOR_SUFFIX) else "verifier.onnx",
        architecture=architecture,
        patch_size=patch_size or PATCH_SIZES[architecture],
        passes=passes,
    )


def export_verifier(network: nn.Module, spec: VerifierSpec, folder: Path) -> None:
    """Write the network into `folder`, as packed bits or as ONNX with 16-bit weights."""
    shape = (3, spec.patch_size, spec.patch_size)
    if isinstance(network, BlockNetwork) and spec.is_xnor:
        network.export_packed(shape, folder / spec.file)
    else:
        export_onnx(network, shape, folder / spec.file, half_size=True)


def last_feature_layer(network: nn.Module) -> nn.Module:
    """Return the last layer of a residual verifier whose output is still a feature map."""
    layers = list(network.children())
    return layers[[isinstance(layer, nn.Flatten) for layer in layers].index(True) - 1]
