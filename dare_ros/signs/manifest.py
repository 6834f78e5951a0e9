"""What a diver model's folder says about itself."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from dare_ros.signs.tree import NONE, Tree
from onboard_common.models.folder import Manifest, Record

FEATURES_FILE = "features.onnx"
LOCATOR_FILE = "locator.onnx"


def head_file(node: Tree) -> str:
    return f"head_{node.name}.onnx"


class Architecture(Record):
    backbone: str
    views: Literal[1, 2]
    input_size: Annotated[int, Field(ge=32, le=1024)]  # each view is squeezed to this square
    pooled: bool  # averaged feature maps, or flattened ones as in the paper
    hidden: tuple[int, ...] = ()  # the widths of each head's hidden layers


class Normalisation(Record):
    """For the record: the features file takes BGR bytes and does this itself."""

    rgb_mean: tuple[float, float, float]
    rgb_std: tuple[float, float, float]


class LocatorRecord(Record):
    """With a locator, the features and the tree see a hand's crop, not the frame."""

    width: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    height: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    labels: Annotated[tuple[str, ...], Field(min_length=1)]  # what a frame with no sign may show
    paired: tuple[str, ...] = ()  # signs of two hands held apart, accepted only if both are seen


class DiverManifest(Manifest):
    pipeline: Literal["dare"] = "dare"
    architecture: Architecture
    normalisation: Normalisation
    precision: Literal["float32", "int8"] = "float32"
    labels: list[str]
    tree: Tree
    locator: LocatorRecord | None = None

    def files(self) -> set[str]:
        heads = map(head_file, self.tree.nodes())
        return {FEATURES_FILE, *heads, *([LOCATOR_FILE] if self.locator else [])}

    @model_validator(mode="after")
    def _tree_fits(self) -> "DiverManifest":
        names = [node.name for node in self.tree.nodes()]
        poses = set(self.locator.labels if self.locator else ()) - {NONE}
        labels = sorted([*self.tree.labels, *poses])
        if labels != sorted(set(self.labels)) or len(set(names)) < len(names):
            raise ValueError("the tree must hold each label once, under nodes of different names")
        return self
