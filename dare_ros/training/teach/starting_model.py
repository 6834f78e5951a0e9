"""The hand model that teaching starts from: its own signs, and its classifiers in PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from dare_ros.signs.manifest import DiverManifest, head_file
from dare_ros.signs.models import load_model
from dare_ros.signs.tree import NONE, PAPER_TREE, SCUBA_TREE, Tree, labels_under
from dare_ros.training.backbones import Extractor
from dare_ros.training.hand import networks as caddian
from dare_ros.training.hand.model import hand_tree
from dare_ros.training.network import TreeNetwork
from dare_ros.training.scuba import network as scuba
from onboard_common.errors import InputError
from onboard_common.training.warm_start import stored_tensors


@dataclass(frozen=True)
class Family:
    """What a shipped reader shares with all the models that were taught from it."""

    name: str  # as messages to the user call it
    tree: Tree  # the signs that its features were trained on
    width: int  # the number of features of one view


CADDIAN = Family("CADDIAN", PAPER_TREE, caddian.READER_WIDTH)
SCUBA = Family("scuba", SCUBA_TREE, scuba.WIDTH)
_FAMILIES = {caddian.READER.backbone: CADDIAN, scuba.READER.backbone: SCUBA}


class StartingModel:
    """The hand model in a folder. Any other kind of model raises InputError.

    Attributes:
        manifest: Its manifest, brought up to date.
        family: Which shipped reader it comes from.
        known_labels: Those of its labels that teaching keeps, even if the data lacks them.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: DiverManifest = load_model(folder).manifest
        family = _FAMILIES.get(self.manifest.architecture.backbone)
        if not family or not self.manifest.hands:
            raise InputError(f"model {folder}: --from needs a hand model, such as `scuba`")
        self.family = family
        self.side = self.manifest.architecture.input_size
        self.hand_pixels = self.side / (2 * self.manifest.hands.margin)
        self.known_labels = [e for e in self.manifest.tree.labels if e in family.tree.labels]

    def classifiers_with(self, taught: Sequence[str]) -> TreeNetwork:
        """Return classifiers for the known signs and the taught ones, with no feature network.

        Each branch that the stored tree has too keeps its weights.
        """
        signs = [each for each in dict.fromkeys([*taught, *self.known_labels]) if each != NONE]
        tree = hand_tree(signs, self.family.tree)
        no_features = Extractor(nn.Identity(), self.manifest.normalisation)
        reader = TreeNetwork(no_features, tree, self.family.width, hidden=())
        stored_nodes = {each.name: each for each in self.manifest.tree.nodes()}
        for each in tree.nodes():
            if stored := stored_nodes.get(each.name):
                file = self.folder / head_file(each)
                _copy_shared_branches(reader.classifier_of(each), each, stored, file)
        return reader


def _copy_shared_branches(classifier: nn.Module, own: Tree, stored: Tree, file: Path) -> None:
    """Load into the classifier of node `own` the rows that it shares with the stored node."""
    tensors, stored_branches = stored_tensors(file), _branch_names(stored)
    for name, weights in classifier.named_parameters():
        stored_weights = next(value for key, value in tensors.items() if key.endswith(name))
        for row, branch in enumerate(_branch_names(own)):
            if branch in stored_branches:
                weights.data[row] = stored_weights[stored_branches.index(branch)]


def _branch_names(parent: Tree) -> list[str]:
    """Return a name for each child. The branch that holds `none` is always called `none`."""
    return [
        NONE if NONE in labels_under(child) else child.name if isinstance(child, Tree) else child
        for child in parent.children
    ]
