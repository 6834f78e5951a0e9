"""Pretrained convolutions, wrapped to take the camera's BGR bytes."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from timm.models import load_state_dict
from torch import Tensor, nn

from dare_ros.signs.manifest import Normalisation
from onboard_common.errors import InputError

IMAGENET = Normalisation(rgb_mean=(0.485, 0.456, 0.406), rgb_std=(0.229, 0.224, 0.225))
# The paper's networks, with torchvision's original ImageNet weights.
_TIMM_NAMES = {"resnet18": "resnet18.tv_in1k", "vgg16": "vgg16.tv_in1k"}


class WeightsError(InputError):
    """The pretrained weights cannot be had."""


class Extractor(nn.Module):
    """One channel of the bi-channel CNN: BGR bytes (N, H, W, 3) in, feature vectors out."""

    def __init__(self, body: nn.Module, normalisation: Normalisation) -> None:
        super().__init__()
        self.body = body
        self.mean = nn.Buffer(255 * torch.tensor(normalisation.rgb_mean)[:, None, None])
        self.scale = nn.Buffer(1 / (255 * torch.tensor(normalisation.rgb_std)[:, None, None]))

    def normalised(self, views: Tensor) -> Tensor:
        rgb = torch.stack([views[..., channel] for channel in (2, 1, 0)], 1).float()
        return (rgb - self.mean) * self.scale

    def forward(self, views: Tensor) -> Tensor:
        features: Tensor = self.body(self.normalised(views))
        return features.flatten(1)


class _FeatureMaps(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Any:
        return self.model.forward_features(pixels)


@dataclass(frozen=True)
class Backbone:
    extractor: Extractor
    normalisation: Normalisation
    native_size: int
    size_is_fixed: bool
    hidden: list[tuple[Tensor, Tensor]]  # the weight and bias of its own hidden layers

    def width_at(self, size: int) -> int:
        """The features of one view."""
        try:
            with torch.no_grad():
                blank = torch.zeros(1, size, size, 3, dtype=torch.uint8)
                return int(self.extractor.eval()(blank).shape[1])
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"the backbone cannot take {size}x{size} pictures: {str(error).splitlines()[0]}"
            ) from None


def check_backbone(name: str, weights: Path | None) -> None:
    if name != "alexnet" and not timm.is_model(_TIMM_NAMES.get(name, name)):
        raise InputError(
            f"unknown backbone {name!r}: use resnet18, alexnet, vgg16 or a name from timm"
        )
    if weights and not weights.is_file():
        raise InputError(f"{weights}: no such file")


def load_backbone(
    name: str, pooled: bool, weights: Path | None = None, pretrained: bool = True
) -> Backbone:
    """Random weights only when asked for, which timing is."""
    check_backbone(name, weights)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        model = (
            _alexnet(weights, pretrained)
            if name == "alexnet"
            else _from_timm(name, weights, pretrained)
        )
    except Exception as error:  # the hub, the network stack and each file format have their own
        cause = " ".join(str(error).split())[:200]
        if weights:
            raise InputError(f"{weights}: not weights for {name} ({cause})") from None
        raise WeightsError(
            f"cannot download the pretrained {name} ({cause}); pass --weights FILE"
        ) from None
    config = getattr(model, "pretrained_cfg", {})
    normalisation = (
        Normalisation(rgb_mean=config["mean"], rgb_std=config["std"]) if config else IMAGENET
    )
    if name in ("alexnet", "vgg16"):
        layers = (
            model.classifier[1:5:3]
            if name == "alexnet"
            else (model.pre_logits.fc1, model.pre_logits.fc2)
        )
        hidden = [(layer.weight.detach().flatten(1), layer.bias.detach()) for layer in layers]
        body = nn.Sequential(model.features, nn.AdaptiveAvgPool2d(1)) if pooled else model.features
    else:
        hidden, body = [], model if pooled else _FeatureMaps(model)
    size = config["input_size"][-1] if config else 227
    return Backbone(
        Extractor(body, normalisation).eval(),
        normalisation,
        size,
        bool(config.get("fixed_input_size")),
        hidden,
    )


def _alexnet(weights: Path | None, pretrained: bool) -> Any:
    model = torchvision.models.alexnet(
        weights="IMAGENET1K_V1" if pretrained and not weights else None
    )
    if weights:
        model.load_state_dict(load_state_dict(str(weights), weights_only=True))
    return model


def _from_timm(name: str, weights: Path | None, pretrained: bool) -> Any:
    overlay = {"file": str(weights)} if weights else None
    # With its classifier, since without one timm would let a file of other weights pass.
    model: Any = timm.create_model(
        _TIMM_NAMES.get(name, name), pretrained=pretrained, pretrained_cfg_overlay=overlay
    )
    model.reset_classifier(0)
    return model
