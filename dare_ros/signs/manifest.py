"""What a diver model's folder says about itself."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, model_validator

from dare_ros.signs.tree import NONE, POSES, Tree
from onboard_common.models.folder import Manifest
from onboard_common.settings import Probability, Record

FEATURES_FILE = "features.onnx"
LOCATOR_FILE = "locator.onnx"
DETECTOR_FILE = "detector.onnx"
FRAMING_FILE = "framing.onnx"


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
    """Format 1's finder of gloves, which `load_model` replaces with the shipped detector."""

    width: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    height: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    labels: Annotated[tuple[str, ...], Field(min_length=1)]  # what a frame with no sign may show
    paired: tuple[str, ...] = ()  # as in HandsRecord


class DetectorRecord(Record):
    pixels: Annotated[int, Field(ge=32**2, le=768**2)]  # to which a frame is shrunk
    multiple: Annotated[int, Field(ge=1, le=64)] = 32  # the input's sides are multiples of this
    threshold: Probability  # for a diver
    hand_threshold: Probability  # for the hands that are listed
    figures: dict[str, JsonValue] = Field(default_factory=dict)


class HandsRecord(Record):
    margin: Annotated[float, Field(gt=0, le=4)]  # a crop's side, in double lengths of its hand
    paired: tuple[str, ...] = ()  # signs of two hands held apart, accepted only if both are seen
    any_hand: bool = False  # read every hand, since the detector may not know the signs as raised
    close_ups: bool = False  # read a tiny picture whole, as one hand with no diver
    needs_colour: bool = False  # the features never saw a grey picture
    reframes: bool = False  # the features also tell where in its crop a hand lies
    thresholds: dict[str, Probability] = Field(default_factory=dict)  # where not the manifest's


class DiverManifest(Manifest):
    """With a detector or a locator, the features and the tree see a hand's crop, not the frame."""

    format_version: int = 3
    pipeline: Literal["dare"] = "dare"
    architecture: Architecture
    normalisation: Normalisation
    precision: Literal["float32", "int8"] = "float32"
    labels: list[str]
    tree: Tree
    detector: DetectorRecord | None = None
    hands: HandsRecord | None = None
    locator: LocatorRecord | None = None

    def threshold_of(self, label: str) -> float:
        return self.hands.thresholds.get(label, self.threshold) if self.hands else self.threshold

    def with_detector(self, detector: DetectorRecord) -> "DiverManifest":
        """Return a copy with that detector, in the newest format."""
        return DiverManifest(**self.model_dump(exclude={"format_version"}) | {"detector": detector})

    def files(self) -> set[str]:
        heads = map(head_file, self.tree.nodes())
        optional = {
            DETECTOR_FILE: self.detector,
            LOCATOR_FILE: self.locator,
            FRAMING_FILE: self.hands and self.hands.reframes,
        }
        return {FEATURES_FILE, *heads, *(name for name, is_there in optional.items() if is_there)}

    @model_validator(mode="after")
    def _tree_fits(self) -> "DiverManifest":
        names = [node.name for node in self.tree.nodes()]
        if (self.detector is None) != (self.hands is None) or (self.detector and self.locator):
            raise ValueError("detector and hands go together, and never with a locator")
        poses = set(self.locator.labels if self.locator else POSES * bool(self.detector)) - {NONE}
        labels = sorted([*self.tree.labels, *poses])
        if labels != sorted(set(self.labels)) or len(set(names)) < len(names):
            raise ValueError("the tree must hold each label once, under nodes of different names")
        return self
