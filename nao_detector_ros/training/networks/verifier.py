"""Verifier networks by name: a patch in, a robot logit and a box out."""

from pathlib import Path
from typing import NamedTuple

import timm
from torch import nn

from nao_detector_ros.detection.manifest import VerifierSpec
from nao_detector_ros.detection.verifier import output_count
from nao_detector_ros.training.networks import darknet
from nao_detector_ros.training.networks.layers import Standardise, verdict_layer
from nao_detector_ros.training.networks.squeezenet import SqueezeDesign
from nao_detector_ros.training.networks.xnor import BlockNetwork
from onboard_common.errors import InputError
from onboard_common.training.export import export_onnx
from onboard_common.training.layers import Residual, convolution


class ResidualDesign(NamedTuple):
    middle_width: int
    last_width: int
    hidden_width: int
    blocks: int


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
    """Plain strided convolutions, which ONNX Runtime runs far better than fire modules."""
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
        nn.Linear(last * (-(-spec.patch_size // 16)) ** 2, hidden),
        nn.ReLU(),
        verdict_layer(hidden, output_count(spec)),
    )


def _resnet_verifier(patch_size: int, pretrained: bool) -> nn.Module:
    """ImageNet's ResNet-18 up to stride 16, with its first stage frozen."""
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
        verdict_layer(64 * (patch_size // 16) ** 2),
    )


def build_verifier(spec: VerifierSpec, pretrained: bool = True) -> nn.Module:
    """Only the RESIDUAL_DESIGNS can have attributes, or classes beyond the robot."""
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
    shape = (3, spec.patch_size, spec.patch_size)
    if isinstance(network, BlockNetwork) and spec.architecture.endswith(XNOR_SUFFIX):
        network.export_packed(shape, folder / spec.file)
    else:
        export_onnx(network, shape, folder / spec.file, half_size=True)
