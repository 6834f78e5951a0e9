"""The tree of classifiers in PyTorch, and a trained model as it is handed to the export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dare_ros.signs.manifest import Architecture, Normalisation
from dare_ros.signs.tree import Tree
from dare_ros.training.backbones import Extractor

DROPOUT = 0.5  # after each hidden layer
INITIAL_LOGIT_SCALE = 0.01  # so that a new classifier starts out undecided
LOGIT_GAIN = 4.0  # makes new classifiers learn faster than the pretrained convolutions


def build_classifier(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """Return a multilayer perceptron that gives logits. With no `hidden` widths, it is linear."""
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(DROPOUT)]
        inputs = width
    last = nn.Linear(inputs, outputs)
    nn.init.normal_(last.weight, std=INITIAL_LOGIT_SCALE / inputs**0.5)
    return nn.Sequential(*layers, last)


class _Gain(nn.Module):
    def forward(self, logits: Tensor) -> Tensor:
        return logits * LOGIT_GAIN


class TreeNetwork(nn.Module):
    """A feature extractor and one classifier for each node of a tree, trained end to end.

    A label's probability is the product of the classifiers' probabilities on the path to it.

    Args:
        extractor: Gives the features of one view.
        tree: The labels, and how they are grouped.
        width: The number of features of all views together.
        hidden: The widths of each classifier's hidden layers.
    """

    def __init__(
        self, extractor: Extractor, tree: Tree, width: int, hidden: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.extractor = extractor
        self.tree = tree
        # One classifier for each of `tree.nodes()`. Checkpoints store them under this name.
        self.heads = nn.ModuleList(
            nn.Sequential(build_classifier(width, hidden, len(node.children)), _Gain())
            for node in tree.nodes()
        )

    def classifier_of(self, node: Tree) -> nn.Module:
        """Return the classifier that chooses among that node's children."""
        return self.heads[[each.name for each in self.tree.nodes()].index(node.name)]

    def forward(self, views: Tensor) -> Tensor:
        """Return log probabilities (N, labels) for BGR bytes of shape (N, views, H, W, 3)."""
        features = self.extractor(views.flatten(0, 1)).reshape(len(views), -1)
        return self.log_probabilities(features)

    def log_probabilities(self, features: Tensor) -> Tensor:
        """Return log probabilities (N, labels) for features (N, width), in the tree's order."""
        classifiers = iter(self.heads)  # `below` visits the nodes in the order of `tree.nodes()`

        def below(node: Tree) -> Tensor:
            branches = next(classifiers)(features).float().log_softmax(1).split(1, 1)
            leaves = [
                branch + below(child) if isinstance(child, Tree) else branch
                for branch, child in zip(branches, node.children, strict=True)
            ]
            return torch.cat(leaves, 1)

        return below(self.tree)


@dataclass(frozen=True)
class TrainedModel:
    """All that is needed to export a model, however it was trained."""

    architecture: Architecture
    normalisation: Normalisation
    tree: Tree
    extractor: Extractor
    width: int  # the number of features of all views together
    # Gives one node's classifier. The paper's classifiers do not all fit into memory at once.
    load_classifier: Callable[[Tree], nn.Module]

    def softmax_classifier(self, node: Tree) -> nn.Module:
        """Return a network that maps features (N, width) to probabilities (N, node's children)."""
        return nn.Sequential(self.load_classifier(node), nn.Softmax(1)).eval()
