"""The manifest of a diver model, and the names of the files beside it.

A whole-frame model has a feature network and one classifier for each node of its tree. A hand model
also has a detector, and its feature network sees a crop of one hand.
"""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from dare_ros.divers.detector import DetectorRecord
from dare_ros.signs.tree import NONE, POSES, Tree
from onboard_common.models.folder import Manifest
from onboard_common.settings import Probability, Record

FEATURES_FILE = "features.onnx"
LOCATOR_FILE = "locator.onnx"
DETECTOR_FILE = "detector.onnx"
FRAMING_FILE = "framing.onnx"
PRESENCE_FILE = "presence.onnx"
EXEMPLARS_FILE = "exemplars.onnx"


def head_file(node: Tree) -> str:
    """Return the name of the file that holds the classifier of one node of the tree."""
    return f"head_{node.name}.onnx"


class Architecture(Record):
    """The shape of the feature network and of the tree's classifiers."""

    backbone: str
    views: Literal[1, 2]
    """The number of camera views whose features the classifiers take."""
    input_size: Annotated[int, Field(ge=32, le=1024)]
    """Each view is resized to a square with this many pixels on a side."""
    pooled: bool
    """Whether feature maps are averaged. The paper flattens them."""
    hidden: tuple[int, ...] = ()
    """The widths of each classifier's hidden layers."""


class Normalisation(Record):
    """The input statistics, for information. The feature network applies them itself."""

    rgb_mean: tuple[float, float, float]
    rgb_std: tuple[float, float, float]


class LocatorRecord(Record):
    """Format 1's finder of gloves, which `load_model` replaces with the shipped detector."""

    width: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    height: Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    """The labels of a frame that shows no sign."""
    paired: tuple[str, ...] = ()
    """The same as `HandsRecord.paired`."""


class HandsRecord(Record):
    """How a hand model cuts out hands and reads them."""

    margin: Annotated[float, Field(gt=0, le=4)]
    """Scales the crop. At 1, its side is about twice the hand's size."""
    paired: tuple[str, ...] = ()
    """The signs of two hands held apart, which are accepted only if both hands are seen."""
    any_hand: bool = False
    """Read every hand, because the detector may not recognise these signs as raised hands."""
    close_ups: bool = False
    """Read a tiny picture as one hand with no diver."""
    needs_colour: bool = False
    """Refuse grey pictures, because the features were trained on none."""
    reframes: bool = False
    """The features also tell where in its crop a hand lies."""
    judges_hands: bool = False
    """The features also tell whether a crop shows a hand, and were trained on cut-off hands.

    A score is then not lowered for a faint box, at the picture's edge, or for want of a diver.
    """
    exemplars: Annotated[int, Field(ge=0, le=10**6)] = 0
    """How many training crops' features the model keeps. Only teaching reads them."""
    thresholds: dict[str, Probability] = Field(default_factory=dict)
    """The thresholds of the signs that do not use the manifest's own."""


class DiverManifest(Manifest):
    """The contents of a diver model's `manifest.json`."""

    format_version: int = 4
    pipeline: Literal["dare"] = "dare"
    architecture: Architecture
    normalisation: Normalisation
    precision: Literal["float32", "int8"] = "float32"
    labels: list[str]
    tree: Tree
    detector: DetectorRecord | None = None
    shares_detector: bool = False
    """The detector is that of the shipped model `default`, and is not in this folder."""
    hands: HandsRecord | None = None
    locator: LocatorRecord | None = None

    def threshold_of(self, label: str) -> float:
        """Return the lowest score at which a label is accepted."""
        return self.hands.thresholds.get(label, self.threshold) if self.hands else self.threshold

    def with_detector(self, detector: DetectorRecord) -> "DiverManifest":
        """Return a copy in the newest format, for a folder that holds that detector itself."""
        fields = self.model_dump(exclude={"format_version", "shares_detector"})
        return DiverManifest(**fields | {"detector": detector})

    def files(self) -> set[str]:
        """Return the names of the model's networks."""
        classifiers = map(head_file, self.tree.nodes())
        optional = {
            DETECTOR_FILE: self.detector and not self.shares_detector,
            LOCATOR_FILE: self.locator,
            FRAMING_FILE: self.hands and self.hands.reframes,
            PRESENCE_FILE: self.hands and self.hands.judges_hands,
            EXEMPLARS_FILE: self.hands and self.hands.exemplars,
        }
        return {FEATURES_FILE, *classifiers, *(name for name, used in optional.items() if used)}

    @model_validator(mode="after")
    def _check_parts_and_labels(self) -> "DiverManifest":
        if (self.detector is None) != (self.hands is None) or (self.detector and self.locator):
            raise ValueError("detector and hands go together, and never with a locator")
        names = [node.name for node in self.tree.nodes()]
        labels = sorted([*self.tree.labels, *self._labels_outside_tree()])
        if labels != sorted(set(self.labels)) or len(set(names)) < len(names):
            raise ValueError("the tree must hold each label once, under nodes of different names")
        return self

    def _labels_outside_tree(self) -> set[str]:
        """Return the poses of a hand model, which come from the body and not from the hand."""
        if self.locator:
            return set(self.locator.labels) - {NONE}
        return set(POSES) if self.detector else set()
