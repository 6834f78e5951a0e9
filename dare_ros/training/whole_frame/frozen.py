"""The paper's preset: frozen convolutions, and each classifier trained alone on cached features.

One of these classifiers can take most of a gigabyte, so only one is in memory at a time.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import Tree
from dare_ros.training.backbones import Backbone
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.network import TrainedModel, build_classifier
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.features import STORED_TYPE, FeatureFile
from onboard_common.arrays import Array
from onboard_common.training.loop import Schedule, fit, save_whole

BASE_MEMORY = 2e9  # bytes for PyTorch, the backbone and a batch


@dataclass(frozen=True)
class PaperSettings:
    """The hyperparameters of the paper's preset, which trains by SGD with momentum."""

    # Samples in a batch. Raising it gives fewer and steadier steps.
    batch: int = 64
    # Passes over a classifier's samples, without --epochs. Raising it trains longer.
    epochs: float = 15
    # The fewest steps, without --epochs. Raising it trains longer on small data sets.
    min_steps: int = 60
    # Raising it learns faster and less steadily.
    learning_rate: float = 0.001
    # Raising it keeps the weights smaller.
    weight_decay: float = 1e-4


SETTINGS = PaperSettings()


def estimate_resources(
    architecture: Architecture, width: int, classifiers: int, samples: int
) -> tuple[float, float]:
    """Return the bytes of disk and of memory that training needs, for `width` features a sample."""
    layer_widths = (width, *architecture.hidden, 2)
    classifier_bytes = 4 * sum(inputs * outputs for inputs, outputs in pairwise(layer_widths))
    feature_bytes = samples * width * STORED_TYPE.itemsize
    # Each classifier is stored for PyTorch, in ONNX and in int8. Two checkpoints hold momentum too.
    disk = feature_bytes + classifier_bytes * (2.25 * classifiers + 4)
    # The export holds several copies of one classifier, and checking the model holds all of them.
    memory = BASE_MEMORY + classifier_bytes * max(6, classifiers + 2)
    return disk, memory


def train_classifiers(
    recipe: Recipe,
    backbone: Backbone,
    architecture: Architecture,
    tree: Tree,
    data: Dataset,
    rows: Array,
    features: FeatureFile,
    work: Path,
) -> TrainedModel:
    """Train each node's classifier on those of `rows` whose label lies below that node.

    Finished classifiers are stored in `work`, from where a resumed run and the result load them.
    """
    width = architecture.views * backbone.width_at(architecture.input_size)
    device = torch.device(recipe.device)
    nodes = list(tree.nodes())

    def weights_file(node: Tree) -> Path:
        return work / f"{node.name}.head"

    def train(number: int, node: Tree) -> None:
        node_rows, branches = _rows_and_branches(node, data, rows)
        torch.manual_seed(recipe.seed)
        classifier = build_classifier(width, architecture.hidden, len(node.children))
        _inherit_hidden_layers(classifier, backbone.hidden, architecture.views)
        classifier.to(device)

        def loss_at(step: int) -> Tensor:
            random = np.random.default_rng([recipe.seed, number, step])
            batch = random.choice(
                len(node_rows), min(SETTINGS.batch, len(node_rows)), replace=False
            )
            logits = classifier(features.read(node_rows[batch], width).to(device))
            return nn.functional.cross_entropy(logits, branches[batch].to(device))

        title, checkpoint = f"{node.name} ({number + 1} of {len(nodes)})", work / f"{node.name}.pt"
        fit(classifier, loss_at, _schedule(recipe, len(node_rows)), title, checkpoint)
        save_whole(classifier.state_dict(), weights_file(node))
        checkpoint.unlink()

    def load(node: Tree) -> nn.Module:
        with torch.device("meta"):  # allocates no weights, since the file's replace them
            classifier = build_classifier(width, architecture.hidden, len(node.children))
        weights = torch.load(weights_file(node), "cpu", weights_only=True)
        classifier.load_state_dict(weights, assign=True)
        return classifier

    for number, node in enumerate(nodes):
        if not weights_file(node).exists():
            train(number, node)
    return TrainedModel(architecture, backbone.normalisation, tree, backbone.extractor, width, load)


def _rows_and_branches(node: Tree, data: Dataset, rows: Array) -> tuple[Array, Tensor]:
    """Return the rows whose label lies below the node, and the child that each one belongs to."""
    branch_of = {label: node.branch_of(label) for label in node.labels}
    node_rows = np.array([row for row in rows if data.samples[row].label in branch_of])
    return node_rows, torch.tensor([branch_of[sample.label] for sample in data.at(node_rows)])


def _schedule(recipe: Recipe, sample_count: int) -> Schedule:
    steps = math.ceil((recipe.epochs or SETTINGS.epochs) * sample_count / SETTINGS.batch)
    if not recipe.epochs:
        steps = max(steps, SETTINGS.min_steps)
    return Schedule(steps, SETTINGS.learning_rate, SETTINGS.weight_decay, plain_sgd=True)


def _inherit_hidden_layers(
    classifier: nn.Sequential, pretrained: list[tuple[Tensor, Tensor]], views: int
) -> None:
    """Copy the backbone's two pretrained hidden layers into the classifier, if their shapes fit.

    The first layer's weights are repeated for each view, so that it starts by averaging them.
    """
    layers = [layer for layer in classifier[:-1] if isinstance(layer, nn.Linear)]
    if not layers or not pretrained:
        return
    (first, first_bias), (second, second_bias) = pretrained
    if layers[0].weight.shape == (len(first), views * first.shape[1]):
        layers[0].load_state_dict({"weight": first.repeat(1, views) / views, "bias": first_bias})
        layers[1].load_state_dict({"weight": second, "bias": second_bias})
