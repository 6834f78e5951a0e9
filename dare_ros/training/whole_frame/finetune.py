"""The default recipe: the backbone and all heads learn together, on augmented, balanced batches."""

import copy
import math
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import NONE, PAPER_TREE, Tree
from dare_ros.training.backbones import Backbone, Extractor
from dare_ros.training.data.samples import Sample
from dare_ros.training.network import Trained, build_head
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.augment import augment, scramble
from dare_ros.training.whole_frame.features import load_views
from onboard_common.training.loop import Schedule, fast_precision, fit

VIEWS_A_BATCH = 32
LEARNING_RATE = 5e-4
HEAD_GAIN = 4.0  # new heads must learn faster than pretrained convolutions
SMOOTHING = 0.02
FROZEN_TENSORS = 0.24  # the earliest share, which finds edges and costs the most to train


class TreeNetwork(nn.Module):
    def __init__(
        self, extractor: Extractor, tree: Tree, width: int, hidden: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.extractor, self.tree = extractor, tree
        self.heads = nn.ModuleList(
            nn.Sequential(build_head(width, hidden, len(node.children)), _Gain())
            for node in tree.nodes()
        )

    def forward(self, views: Tensor) -> Tensor:
        return self.leaves(self.extractor(views.flatten(0, 1)).reshape(len(views), -1))

    def leaves(self, features: Tensor) -> Tensor:
        """The log probability of each of the tree's labels."""
        heads = iter(self.heads)

        def below(node: Tree) -> Tensor:
            branches = next(heads)(features).float().log_softmax(1).split(1, 1)
            leaves = [
                branch + below(child) if isinstance(child, Tree) else branch
                for branch, child in zip(branches, node.children, strict=True)
            ]
            return torch.cat(leaves, 1)

        return below(self.tree)


class _Gain(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        return logits * HEAD_GAIN


def default_epochs(samples: int) -> float:
    """Large sets are mostly near-duplicates, and need fewer passes."""
    return min(max(260 / math.sqrt(samples), 3), 15)


def finetune(
    recipe: Recipe,
    backbone: Backbone,
    architecture: Architecture,
    tree: Tree,
    samples: list[Sample],
    work: Path,
) -> Trained:
    views, size, device = architecture.views, architecture.input_size, torch.device(recipe.device)
    width = views * backbone.width_at(size)
    torch.manual_seed(recipe.seed)
    network = TreeNetwork(copy.deepcopy(backbone.extractor), tree, width, architecture.hidden)
    tensors = list(network.extractor.parameters())
    for tensor in tensors[: math.ceil(FROZEN_TENSORS * len(tensors))]:
        tensor.requires_grad_(False)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    labels, one_hot = tree.labels, torch.eye(len(tree.labels))
    counts = Counter(sample.label for sample in samples)
    probabilities = np.array([1 / counts[sample.label] / len(counts) for sample in samples])
    # CADDIAN is signed with either hand. Other signs may mean something else in a mirror.
    may_mirror = set(labels) <= set(PAPER_TREE.labels)
    batch = VIEWS_A_BATCH // views

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([recipe.seed, step])
        drawn = [samples[index] for index in random.choice(len(samples), batch, p=probabilities)]
        pixels = load_views(drawn, views, size)
        for index, sample in enumerate(drawn):
            pixels[index] = augment(pixels[index], random, may_mirror, sample.right is None)
        targets = one_hot[[labels.index(sample.label) for sample in drawn]]
        targets = (1 - SMOOTHING) * targets + SMOOTHING / len(labels)
        # One picture shows no sign, or data with no `none` would teach that there always is one.
        pixels[0] = scramble(pixels[0], random)
        targets[0] = one_hot[labels.index(NONE)] if NONE in labels else 1 / len(labels)
        with fast_precision(device):
            log_probabilities: Tensor = network(torch.from_numpy(pixels).to(device))
        return -(targets.to(device) * log_probabilities).sum(1).mean()

    steps = math.ceil((recipe.epochs or default_epochs(len(samples))) * len(samples) / batch)
    fit(network, loss_at, Schedule(steps, LEARNING_RATE), "fine-tuning", work / "network.pt")
    network.cpu()
    heads = {node.name: head for node, head in zip(tree.nodes(), network.heads, strict=True)}
    return Trained(
        architecture,
        backbone.normalisation,
        tree,
        network.extractor,
        width,
        lambda node: heads[node.name],
    )
