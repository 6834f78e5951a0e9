"""Load a pretrained CNN as a feature extractor that takes the camera's BGR bytes."""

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
# Two of the paper's networks, under timm's names for torchvision's original ImageNet weights.
# The third, AlexNet, is not in timm and comes from torchvision.
_TIMM_NAMES = {"resnet18": "resnet18.tv_in1k", "vgg16": "vgg16.tv_in1k"}
_ALEXNET_INPUT_SIZE = 227  # pixels, as in the paper


class WeightsError(InputError):
    """The pretrained weights cannot be downloaded."""


class Extractor(nn.Module):
    """Maps one view's BGR bytes, shape (N, H, W, 3), to feature vectors of shape (N, width).

    This is one channel of the paper's two-channel CNN. The normalisation is part of the network,
    so that the exported file takes the camera's bytes as they are.
    """

    def __init__(self, body: nn.Module, normalisation: Normalisation) -> None:
        super().__init__()
        self.body = body
        self.mean = nn.Buffer(255 * torch.tensor(normalisation.rgb_mean)[:, None, None])
        self.scale = nn.Buffer(1 / (255 * torch.tensor(normalisation.rgb_std)[:, None, None]))

    def normalised(self, views: Tensor) -> Tensor:
        """Return BGR bytes (N, H, W, 3) as the normalised RGB (N, 3, H, W) that the body takes."""
        rgb = torch.stack([views[..., channel] for channel in (2, 1, 0)], 1).float()
        return (rgb - self.mean) * self.scale

    def forward(self, views: Tensor) -> Tensor:
        features: Tensor = self.body(self.normalised(views))
        return features.flatten(1)


class _FeatureMaps(nn.Module):
    """A timm model that stops at its last feature maps, before they are pooled."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Any:
        return self.model.forward_features(pixels)


@dataclass(frozen=True)
class Backbone:
    """A pretrained feature extractor, and what is known about the network that it came from."""

    extractor: Extractor
    normalisation: Normalisation
    native_size: int  # pixels on the side of the input that it was trained on
    size_is_fixed: bool  # it takes no other size, as some transformers do not
    hidden: list[
        tuple[Tensor, Tensor]
    ]  # the weight and bias of each hidden layer of its classifier

    def width_at(self, size: int) -> int:
        """Return the number of features that it gives for one view of `size` x `size` pixels."""
        try:
            with torch.no_grad():
                blank = torch.zeros(1, size, size, 3, dtype=torch.uint8)
                return int(self.extractor.eval()(blank).shape[1])
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"the backbone cannot take {size}x{size} pictures: {str(error).splitlines()[0]}"
            ) from None


def check_backbone(name: str, weights: Path | None) -> None:
    """Raise InputError if the name is unknown or the file is missing. This loads nothing."""
    if name != "alexnet" and not timm.is_model(_TIMM_NAMES.get(name, name)):
        raise InputError(
            f"unknown backbone {name!r}: use resnet18, alexnet, vgg16 or a name from timm"
        )
    if weights and not weights.is_file():
        raise InputError(f"{weights}: no such file")


def load_backbone(
    name: str, pooled: bool, weights: Path | None = None, pretrained: bool = True
) -> Backbone:
    """Return a backbone by its name: `alexnet`, `vgg16`, `resnet18` or any name in timm.

    Args:
        name: The network.
        pooled: Average the last feature maps over the picture, instead of flattening them.
        weights: A file of pretrained weights. Without one, they are downloaded.
        pretrained: If False, keep random weights, as is enough for timing. A failed download is
            never replaced by random weights; it raises WeightsError.
    """
    check_backbone(name, weights)
    model = _load_model(name, weights, pretrained)
    config = getattr(model, "pretrained_cfg", {})  # only timm's models have one
    normalisation = (
        Normalisation(rgb_mean=config["mean"], rgb_std=config["std"]) if config else IMAGENET
    )
    return Backbone(
        extractor=Extractor(_convolutions_of(model, name, pooled), normalisation).eval(),
        normalisation=normalisation,
        native_size=config["input_size"][-1] if config else _ALEXNET_INPUT_SIZE,
        size_is_fixed=bool(config.get("fixed_input_size")),
        hidden=_hidden_layers_of(model, name),
    )


def _convolutions_of(model: Any, name: str, pooled: bool) -> Any:
    """Return the part of the model that comes before its fully connected layers."""
    if name in ("alexnet", "vgg16"):
        return nn.Sequential(model.features, nn.AdaptiveAvgPool2d(1)) if pooled else model.features
    return model if pooled else _FeatureMaps(model)


def _hidden_layers_of(model: Any, name: str) -> list[tuple[Tensor, Tensor]]:
    """Return the weight and bias of each fully connected hidden layer, if the model has any."""
    if name == "alexnet":
        layers = model.classifier[1], model.classifier[4]
    elif name == "vgg16":
        layers = model.pre_logits.fc1, model.pre_logits.fc2
    else:
        return []
    return [(layer.weight.detach().flatten(1), layer.bias.detach()) for layer in layers]


def _load_model(name: str, weights: Path | None, pretrained: bool) -> Any:
    """Return the whole network, and turn any failure to get its weights into one clear error."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        if name == "alexnet":
            return _load_alexnet(weights, pretrained)
        return _load_from_timm(name, weights, pretrained)
    except Exception as error:  # the hub, the network stack and each file format have their own
        cause = " ".join(str(error).split())[:200]
        if weights:
            raise InputError(f"{weights}: not weights for {name} ({cause})") from None
        raise WeightsError(
            f"cannot download the pretrained {name} ({cause}); pass --weights FILE"
        ) from None


def _load_alexnet(weights: Path | None, pretrained: bool) -> Any:
    model = torchvision.models.alexnet(
        weights="IMAGENET1K_V1" if pretrained and not weights else None
    )
    if weights:
        model.load_state_dict(load_state_dict(str(weights), weights_only=True))
    return model


def _load_from_timm(name: str, weights: Path | None, pretrained: bool) -> Any:
    overlay = {"file": str(weights)} if weights else None
    # The classifier is removed only after loading. Without one, timm accepts a file of any weights.
    model: Any = timm.create_model(
        _TIMM_NAMES.get(name, name), pretrained=pretrained, pretrained_cfg_overlay=overlay
    )
    model.reset_classifier(0)
    return model
