"""The tree's classifiers in PyTorch, and a trained model before its export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from dare_ros.signs.manifest import Architecture, Normalisation
from dare_ros.signs.tree import Tree
from dare_ros.training.backbones import Extractor


def build_head(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(0.5)]
        inputs = width
    last = nn.Linear(inputs, outputs)
    nn.init.normal_(last.weight, std=0.01 / inputs**0.5)
    return nn.Sequential(*layers, last)


def inherit_hidden_layers(
    head: nn.Sequential, pretrained: list[tuple[Tensor, Tensor]], views: int
) -> None:
    """Start from the backbone's own hidden layers if they fit, with the views weighed equally."""
    layers = [layer for layer in head[:-1] if isinstance(layer, nn.Linear)]
    if not layers or not pretrained:
        return
    (first, first_bias), (second, second_bias) = pretrained
    if layers[0].weight.shape == (len(first), views * first.shape[1]):
        layers[0].load_state_dict({"weight": first.repeat(1, views) / views, "bias": first_bias})
        layers[1].load_state_dict({"weight": second, "bias": second_bias})


@dataclass(frozen=True)
class Trained:
    architecture: Architecture
    normalisation: Normalisation
    tree: Tree
    extractor: Extractor
    width: int  # of all views' features together
    head: Callable[[Tree], nn.Module]  # a call, since the paper's heads do not fit memory together

    def probabilities(self, node: Tree) -> nn.Module:
        return nn.Sequential(self.head(node), nn.Softmax(1)).eval()


def choose_leaves(tree: Tree, probabilities: dict[str, Tensor]) -> list[tuple[str, float]]:
    """Each sample's label and score, from each node's probabilities (samples, children)."""

    def leaf(row: int) -> tuple[str, float]:
        label, leaves = tree.descend(lambda node: probabilities[node.name][row].tolist())
        return label, leaves[label]

    return [leaf(row) for row in range(len(probabilities[tree.name]))]
