"""What teaching learns from: augmented copies of the user's crops, and what it rehearses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from dare_ros.caddian.language import UNKNOWN
from dare_ros.signs.crops import crop_window
from dare_ros.signs.tree import NONE
from dare_ros.simulation.signs import FORMS, Random
from dare_ros.training.hand.examples import WIDE_CROP_FACTOR, Cut, examples_of, varied
from dare_ros.training.hand.labelled_scenes import rendered_sampler
from dare_ros.training.scuba.exemplars import read_exemplars
from dare_ros.training.teach.hand_crops import HandCrop
from dare_ros.training.teach.starting_model import SCUBA, StartingModel
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import track


@dataclass(frozen=True)
class InputSettings:
    """How many inputs the classifiers are fitted to."""

    # The --epochs that give an effort of 1. The effort is a factor on the counts below.
    usual_epochs: float = 10
    # The highest effort. Raising it lets --epochs ask for more.
    max_effort: float = 10
    # Augmented inputs for each class. Raising it is steadier and slower.
    inputs_a_class: int = 600
    # Augmented inputs for all classes together. Raising it is slower with many classes.
    max_inputs: int = 6000
    # Rendered scenes. Raising it holds the known signs more firmly, and is slower.
    rendered_scenes: int = 1000
    # The fewest rendered scenes, at any effort.
    min_rendered_scenes: int = 50
    # The factor on the augmentation's blur, since real crops have their own. Raising it blurs more.
    blur_scale: float = 0.5
    # A further factor on the blur and on the errors of the box, for `scuba`.
    scuba_flaw_scale: float = 0.6


SETTINGS = InputSettings()


class ReaderInput(NamedTuple):
    """One input of the feature network."""

    picture: Array  # BGR bytes of shape (side, side, 3)
    label: str
    origin: int  # the number of the hand crop or the rendered scene that it was made from
    is_mirrored: bool = False  # it is a mirror image, which may not show its label's sign


@dataclass(frozen=True)
class FeatureSet:
    """The feature vectors of some `ReaderInput`s. Index it with row numbers or a mask."""

    features: Array  # (N, width)
    labels: Array  # (N,)
    origins: Array  # (N,)
    is_mirrored: Array  # (N,)

    def __getitem__(self, rows: Array) -> "FeatureSet":
        return FeatureSet(*(column[rows] for column in vars(self).values()))

    def one_hot(self, labels: Sequence[str]) -> Array:
        """Return (N, labels) with a 1 at each row's label, and otherwise 0."""
        return np.asarray(self.labels[:, None] == np.array(labels), np.float32)

    @staticmethod
    def compute(network: OnnxNetwork, inputs: list[ReaderInput]) -> "FeatureSet":
        """Run the feature network on each input."""
        pictures, *columns = zip(*inputs, strict=True)
        features = np.concatenate([network(each[None]) for each in track(pictures, "features")])
        return FeatureSet(features, *map(np.array, columns))


def plain_inputs(crops: list[HandCrop], side: int) -> list[ReaderInput]:
    """Return one input for each crop, cut as the node would cut it."""
    edge = (WIDE_CROP_FACTOR - 1) * side / 2
    middle = (edge, edge, edge + side, edge + side)
    return [
        ReaderInput(normalise_contrast(crop_window(crop.picture, middle, side)), crop.label, index)
        for index, crop in enumerate(crops)
    ]


def augmented_inputs(
    crops: list[HandCrop], start: StartingModel, effort: float, random: Random
) -> list[ReaderInput]:
    """Return augmented inputs from the crops, about equally many for each label.

    For `scuba`, every second one is a mirror image, and the fit decides whether to use those.
    """
    counts = Counter(crop.label for crop in crops)
    inputs_a_class = effort * min(SETTINGS.inputs_a_class, SETTINGS.max_inputs / len(counts))
    is_scuba = start.family is SCUBA
    # The flaws are measured in hand sizes. The crop of `scuba` is tight, and is centred twice.
    flaw_unit = start.hand_pixels * (SETTINGS.scuba_flaw_scale if is_scuba else 1)
    inputs = []
    for index, crop in enumerate(crops):
        wide = Cut(crop.picture, UNKNOWN if is_scuba else crop.label)  # UNKNOWN is never mirrored
        for copy in range(max(round(inputs_a_class / counts[crop.label]), 1)):
            picture = varied(wide, start.side, random, SETTINGS.blur_scale, flaw_unit).crop
            if is_mirrored := is_scuba and copy % 2 == 1:
                picture = cv2.flip(picture, 1)
            inputs.append(ReaderInput(picture, crop.label, index, is_mirrored))
    return inputs


def rehearsed_features(
    start: StartingModel, network: OnnxNetwork, effort: float, random: Random
) -> FeatureSet:
    """Return examples of what the model knows: its exemplars, or else renders of CADDIAN."""
    assert start.manifest.hands
    if count := start.manifest.hands.exemplars:
        features, labels = read_exemplars(start.folder, count)
        return FeatureSet(features, labels, np.arange(count), np.zeros(count, bool))
    return FeatureSet.compute(network, _rendered_inputs(start, effort, random))


def _rendered_inputs(start: StartingModel, effort: float, random: Random) -> list[ReaderInput]:
    """Return rendered inputs: half of the model's CADDIAN signs, and half of `none`."""
    signs = [label for label in start.known_labels if label in FORMS]
    labels_to_draw = signs + [NONE] * max(len(signs), 1)
    scene_count = max(round(effort * SETTINGS.rendered_scenes), SETTINGS.min_rendered_scenes)
    sampler = rendered_sampler()
    return [
        ReaderInput(example.crop, example.label, index)
        for index in track(range(scene_count), "rendering")
        for example in examples_of(sampler(labels_to_draw, random), start.side, random)
    ]
