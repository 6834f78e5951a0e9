"""The paper's recipe: frozen convolutions, and each head trained alone on cached features."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import Tree
from dare_ros.training.backbones import Backbone
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.network import Trained, build_head, inherit_hidden_layers
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.features import STORED_TYPE, FeatureFile
from onboard_common.arrays import Array
from onboard_common.training.loop import Schedule, fit, save_whole

BATCH = 64
EPOCHS = 15
MIN_STEPS = 60
LEARNING_RATE = 0.001
BASE_MEMORY = 2e9  # PyTorch, the backbone and a batch


def needs(architecture: Architecture, width: int, heads: int, samples: int) -> tuple[float, float]:
    """Bytes of disk and of memory."""
    sizes = (width, *architecture.hidden, 2)
    head = 4 * sum(a * b for a, b in pairwise(sizes))
    # Disk: each head in PyTorch, ONNX and int8, and two checkpoints with momentum.
    # Memory: the export holds several copies of one head, and checking the model holds all.
    disk = samples * width * STORED_TYPE.itemsize + head * (2.25 * heads + 4)
    return disk, BASE_MEMORY + head * max(6, heads + 2)


def train_heads(
    recipe: Recipe,
    backbone: Backbone,
    architecture: Architecture,
    tree: Tree,
    data: Dataset,
    rows: Array,
    features: FeatureFile,
    work: Path,
) -> Trained:
    width = architecture.views * backbone.width_at(architecture.input_size)
    device = torch.device(recipe.device)
    nodes = list(tree.nodes())

    def train(number: int, node: Tree) -> None:
        branch_of = {label: node.branch_of(label) for label in node.labels}
        own = np.array([row for row in rows if data.samples[row].label in branch_of])
        branches = torch.tensor([branch_of[sample.label] for sample in data.at(own)])
        torch.manual_seed(recipe.seed)
        head = build_head(width, architecture.hidden, len(node.children))
        inherit_hidden_layers(head, backbone.hidden, architecture.views)
        head.to(device)

        def loss_at(step: int) -> Tensor:
            random = np.random.default_rng([recipe.seed, number, step])
            drawn = random.choice(len(own), min(BATCH, len(own)), replace=False)
            logits = head(features.read(own[drawn], width).to(device))
            return nn.functional.cross_entropy(logits, branches[drawn].to(device))

        steps = math.ceil((recipe.epochs or EPOCHS) * len(own) / BATCH)
        steps = steps if recipe.epochs else max(steps, MIN_STEPS)
        schedule = Schedule(steps, LEARNING_RATE, 1e-4, plain_sgd=True)
        checkpoint = work / f"{node.name}.pt"
        fit(head, loss_at, schedule, f"{node.name} ({number + 1} of {len(nodes)})", checkpoint)
        save_whole(head.state_dict(), work / f"{node.name}.head")
        checkpoint.unlink()

    def load(node: Tree) -> nn.Module:
        with torch.device("meta"):
            head = build_head(width, architecture.hidden, len(node.children))
        weights = torch.load(work / f"{node.name}.head", "cpu", weights_only=True)
        head.load_state_dict(weights, assign=True)
        return head

    for number, node in enumerate(nodes):
        if not (work / f"{node.name}.head").exists():
            train(number, node)
    return Trained(architecture, backbone.normalisation, tree, backbone.extractor, width, load)
