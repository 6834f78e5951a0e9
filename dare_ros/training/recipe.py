"""The options that say which model to train, and how. This module does not need PyTorch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from onboard_common.errors import InputError

Preset = Literal["default", "paper"]
Variant = Literal["regular", "mc", "dare"]
Precision = Literal["auto", "float32", "int8"]
SplitKind = Literal["runs", "scenario", "plain", "given"]

PAPER_BACKBONES = ("resnet18", "alexnet", "vgg16")
_TITLES = {"regular": "Regular", "mc": "MC", "dare": "DARE"}


@dataclass(frozen=True)
class Recipe:
    """The command line's training options. A field that is None takes the preset's own choice."""

    preset: Preset = "default"  # `default` fine-tunes the backbone, and `paper` freezes it
    backbone: str = "resnet18"
    weights: Path | None = None  # the backbone's pretrained weights, instead of a download
    # `regular` has one view and one classifier, `mc` has two views, and `dare` adds the tree.
    variant: Variant = "dare"
    tree: str | None = None  # `paper`, `flat`, `auto` or the path of a YAML file
    size: int | None = None  # pixels on the side of the network's input
    head_width: int | None = None  # the width of the classifiers' hidden layers
    epochs: float | None = None
    precision: Precision = "auto"  # `auto` takes int8 if it is faster and as accurate
    device: str = "cpu"
    seed: int = 0

    @property
    def title(self) -> str:
        """The model's name in reports, such as `resnet18 DARE (auto)`."""
        tree = f" ({Path(self.tree).name})" if self.tree else ""
        return f"{self.backbone} {_TITLES[self.variant]}{tree}"

    def identity(self) -> tuple[object, ...]:
        """Return all that a checkpoint depends on, so that a changed recipe never resumes one.

        An edit of the weights or the tree file counts. The device and the precision do not.
        """
        files = [Path(name) for name in (self.weights, self.tree) if name]
        modified_times = [path.stat().st_mtime_ns for path in files if path.is_file()]
        return replace(self, device="", precision="auto"), modified_times


def each_model(
    base: Recipe,
    backbones: list[str] | None,
    variants: list[str] | None,
    trees: list[str] | None = None,
) -> list[Recipe]:
    """Return `base` with every combination of backbone and variant: by default the paper's nine.

    The variant `dare` comes once for each of the `trees`.
    """
    if unknown := set(variants or ()) - set(_TITLES):
        raise InputError(f"unknown variant {min(unknown)!r}: use regular, mc or dare")
    return [
        replace(base, backbone=backbone, variant=variant, tree=tree)
        for backbone in dict.fromkeys(backbones or PAPER_BACKBONES)
        for variant in get_args(Variant)
        if not variants or variant in variants
        for tree in (trees if trees and variant == "dare" else [None])
    ]
