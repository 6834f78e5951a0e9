"""What to train, and how."""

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
    """None means the preset's own choice."""

    preset: Preset = "default"
    backbone: str = "resnet18"
    weights: Path | None = None
    variant: Variant = "dare"
    tree: str | None = None
    size: int | None = None
    head_width: int | None = None
    epochs: float | None = None
    precision: Precision = "auto"
    device: str = "cpu"
    seed: int = 0

    @property
    def title(self) -> str:
        tree = f" ({Path(self.tree).name})" if self.tree else ""
        return f"{self.backbone} {_TITLES[self.variant]}{tree}"

    def identity(self) -> tuple[object, ...]:
        """What a checkpoint depends on: not the device, but any edit of the files named."""
        files = [Path(name) for name in (self.weights, self.tree) if name]
        edits = [path.stat().st_mtime_ns for path in files if path.is_file()]
        return replace(self, device="", precision="auto"), edits


def each_model(
    base: Recipe,
    backbones: list[str] | None,
    variants: list[str] | None,
    trees: list[str] | None = None,
) -> list[Recipe]:
    """Every backbone as every variant, with a DARE for each tree: by default the paper's nine."""
    if unknown := set(variants or ()) - set(_TITLES):
        raise InputError(f"unknown variant {min(unknown)!r}: use regular, mc or dare")
    return [
        replace(base, backbone=backbone, variant=variant, tree=tree)
        for backbone in dict.fromkeys(backbones or PAPER_BACKBONES)
        for variant in get_args(Variant)
        if not variants or variant in variants
        for tree in (trees if trees and variant == "dare" else [None])
    ]
