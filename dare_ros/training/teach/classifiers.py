"""Fit the tree's classifiers to the user's crops, on features that stay fixed.

Rendered CADDIAN signs are mixed in, with the starting model's own outputs as their targets. This
distillation keeps the signs that the user's data does not speak about as they were.
"""

import copy
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dare_ros.signs.crops import crop_window
from dare_ros.signs.tree import NONE, PAPER_TREE, Tree
from dare_ros.simulation.signs import FORMS, Random
from dare_ros.training.hand.examples import WIDE_CROP_FACTOR, Cut, examples_of, varied
from dare_ros.training.hand.labelled_scenes import rendered_sampler
from dare_ros.training.hand.model import OWN_NODE
from dare_ros.training.network import TreeNetwork
from dare_ros.training.teach.hand_crops import HandCrop
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import track


@dataclass(frozen=True)
class TeachingSettings:
    """How many inputs the classifiers are fitted to, and how far they may move."""

    # The --epochs that give an effort of 1. The effort is a factor on the counts below.
    usual_epochs: float = 10
    # The highest effort. Raising it lets --epochs ask for more.
    max_effort: float = 10
    # Augmented inputs for each class. Raising it is steadier and slower.
    inputs_a_class: int = 600
    # Augmented inputs for all classes together. Raising it is slower with many classes.
    max_inputs: int = 6000
    # Rendered scenes. Raising it holds the CADDIAN signs more firmly, and is slower.
    rendered_scenes: int = 1000
    # The fewest rendered scenes, at any effort.
    min_rendered_scenes: int = 50
    # The factor on the augmentation's blur, since real crops have their own. Raising it blurs more.
    blur_scale: float = 0.5
    # L-BFGS iterations. Raising it fits more closely.
    iterations: int = 120
    # The L2 penalty on leaving the starting weights, for a classifier of a taught sign, and for any
    # other. Raising one makes those classifiers change less.
    taught_penalty: float = 0.0003
    untaught_penalty: float = 0.01


SETTINGS = TeachingSettings()


class ReaderInput(NamedTuple):
    """One input of the feature network."""

    picture: Array  # BGR bytes of shape (side, side, 3)
    label: str
    origin: int  # the number of the hand crop or the rendered scene that it was made from


@dataclass(frozen=True)
class FeatureSet:
    """The feature vectors of some `ReaderInput`s. Index it with row numbers or a mask."""

    features: Array  # (N, width)
    labels: Array  # (N,)
    origins: Array  # (N,)

    def __getitem__(self, rows: Array) -> "FeatureSet":
        return FeatureSet(self.features[rows], self.labels[rows], self.origins[rows])

    @staticmethod
    def compute(network: OnnxNetwork, inputs: list[ReaderInput]) -> "FeatureSet":
        """Run the feature network on each input."""
        pictures, labels, origins = zip(*inputs, strict=True)
        features = np.concatenate([network(each[None]) for each in track(pictures, "features")])
        return FeatureSet(features, np.array(labels), np.array(origins))


def plain_inputs(crops: list[HandCrop], side: int) -> list[ReaderInput]:
    """Return one input for each crop, cut as the node would cut it."""
    edge = (WIDE_CROP_FACTOR - 1) * side / 2
    middle = (edge, edge, edge + side, edge + side)
    return [
        ReaderInput(normalise_contrast(crop_window(crop.picture, middle, side)), crop.label, index)
        for index, crop in enumerate(crops)
    ]


def augmented_inputs(
    crops: list[HandCrop], side: int, effort: float, random: Random
) -> list[ReaderInput]:
    """Return augmented inputs from the crops, about equally many for each label."""
    counts = Counter(crop.label for crop in crops)
    inputs_a_class = effort * min(SETTINGS.inputs_a_class, SETTINGS.max_inputs / len(counts))
    inputs = []
    for index, crop in enumerate(crops):
        for _ in range(max(round(inputs_a_class / counts[crop.label]), 1)):
            example = varied(Cut(crop.picture, crop.label), side, random, SETTINGS.blur_scale)
            inputs.append(ReaderInput(example.crop, crop.label, index))
    return inputs


def rendered_inputs(
    labels: list[str], side: int, effort: float, random: Random
) -> list[ReaderInput]:
    """Return rendered inputs: half of the CADDIAN signs among `labels`, and half of `none`."""
    signs = [label for label in labels if label in FORMS]
    labels_to_draw = signs + [NONE] * max(len(signs), 1)
    scene_count = max(round(effort * SETTINGS.rendered_scenes), SETTINGS.min_rendered_scenes)
    sampler = rendered_sampler()
    return [
        ReaderInput(example.crop, example.label, index)
        for index in track(range(scene_count), "rendering")
        for example in examples_of(sampler(labels_to_draw, random), side, random)
    ]


def predict_probabilities(reader: TreeNetwork, features: Array) -> Array:
    """Return probabilities (N, labels) for features (N, width), in the tree's order."""
    with torch.no_grad():
        return reader.log_probabilities(torch.from_numpy(features)).exp().numpy()


def fit_classifiers(start: TreeNetwork, taught: FeatureSet, renders: FeatureSet) -> TreeNetwork:
    """Return a copy of `start` that reads the `taught` inputs by their labels.

    It reads the `renders` as `start` does, so a CADDIAN sign changes only if the user teaches it.
    """
    reader = copy.deepcopy(start, {id(start.extractor): start.extractor})  # shares the extractor
    labels = start.tree.labels
    one_hot = taught.labels[:, None] == np.array(labels)
    targets = torch.from_numpy(np.vstack([one_hot, _distillation_targets(start, renders)]))
    features = torch.from_numpy(np.concatenate([taught.features, renders.features]))
    is_taught_label = torch.from_numpy(np.isin(labels, [NONE, *taught.labels]))
    known_rows = torch.from_numpy(_rows_already_read(start, taught))
    anchors = [
        (weights, weights.detach().clone(), _penalty_of(node, taught))
        for node in reader.tree.nodes()
        for weights in reader.classifier_of(node).parameters()
    ]
    optimiser = torch.optim.LBFGS(
        reader.heads.parameters(), max_iter=SETTINGS.iterations, line_search_fn="strong_wolfe"
    )

    def loss_and_gradients() -> Tensor:
        optimiser.zero_grad()
        drift = sum(penalty * (now - before).square().sum() for now, before, penalty in anchors)
        log_probabilities = reader.log_probabilities(features)
        # Inputs that were already read rightly compete only among the taught labels. Otherwise the
        # classifiers would learn that any hand in this water shows one of the taught signs.
        normaliser = log_probabilities[known_rows][:, is_taught_label].logsumexp(1)
        log_likelihood = (targets * log_probabilities).sum() - normaliser.sum()
        loss = drift - log_likelihood / len(features)
        torch.autograd.backward(loss)
        return loss

    optimiser.step(loss_and_gradients)
    return reader


def _distillation_targets(start: TreeNetwork, renders: FeatureSet) -> Array:
    """Return the outputs (N, labels) of `start`, with any share of a new sign moved to `none`."""
    labels = start.tree.labels
    targets = predict_probabilities(start, renders.features)
    is_new = np.isin(labels, PAPER_TREE.labels, invert=True)
    targets[:, labels.index(NONE)] += targets[:, is_new].sum(1)
    targets[:, is_new] = 0
    return targets


def _rows_already_read(start: TreeNetwork, taught: FeatureSet) -> Array:
    """Return all rows of those crops of CADDIAN signs whose inputs `start` mostly reads rightly."""
    read = np.array(start.tree.labels)[predict_probabilities(start, taught.features).argmax(1)]
    is_right = (read == taught.labels) & np.isin(taught.labels, list(FORMS))
    is_mostly_right = np.bincount(taught.origins, is_right - 0.5) > 0  # for each crop
    return np.flatnonzero(is_mostly_right[taught.origins])


def _penalty_of(node: Tree, taught: FeatureSet) -> float:
    """Return how firmly that node's classifier is held to its starting weights."""
    taught_caddian = set(taught.labels.tolist()) & set(FORMS)
    has_to_learn = node.name == OWN_NODE or taught_caddian & set(node.labels)
    return SETTINGS.taught_penalty if has_to_learn else SETTINGS.untaught_penalty
