"""Create a sign reader, load one from a hand model's folder, and export one into such a folder."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from torch import nn

from dare_ros.divers.detector import DetectorRecord
from dare_ros.signs.manifest import (
    FEATURES_FILE,
    FRAMING_FILE,
    DiverManifest,
    HandsRecord,
    head_file,
)
from dare_ros.signs.models import load_model
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES, Tree, labels_under, node
from dare_ros.training.backbones import IMAGENET
from dare_ros.training.export import export_model, quantise_model
from dare_ros.training.hand.examples import examples_of, window_margin
from dare_ros.training.hand.labelled_scenes import SceneSampler
from dare_ros.training.hand.networks import (
    READER,
    READER_WIDTH,
    FramingRegressor,
    for_both_views,
    reader_extractor,
)
from dare_ros.training.network import TrainedModel, TreeNetwork
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.training.export import export_onnx
from onboard_common.training.warm_start import load_exported_weights, stored_tensors

QUANTISATION_SCENES = 64  # their crops set the ranges of the int8 activations
OWN_NODE = "OwnNet"  # the classifier that tells a user's own signs from each other and from `none`


def hand_tree(signs: Sequence[str]) -> Tree:
    """Return the paper's tree, pruned to these signs and `none`.

    Signs that are not CADDIAN's go on the branch of `none`, where they take no probability from the
    CADDIAN signs.
    """
    own_signs = [sign for sign in signs if sign not in PAPER_TREE.labels]
    caddian = PAPER_TREE.pruned(signs)
    if caddian is None:
        return node(OWN_NODE, NONE, *own_signs)
    return node(PAPER_TREE.name, node(OWN_NODE, NONE, *own_signs) if own_signs else NONE, caddian)


def new_reader(tree: Tree, pretrained: bool = True) -> TreeNetwork:
    """Return a reader with untrained linear classifiers, and ImageNet features if `pretrained`."""
    return TreeNetwork(reader_extractor(pretrained), tree, READER_WIDTH, hidden=())


def load_hand_manifest(folder: Path) -> DiverManifest:
    """Return the manifest in that folder, or raise InputError if it is not a hand model's."""
    manifest = load_model(folder).manifest
    if manifest.architecture.backbone != READER.backbone:
        raise InputError(f"model {folder}: --from needs a hand model, such as `default`")
    return manifest


def load_reader(tree: Tree, folder: Path) -> TreeNetwork:
    """Return a reader for `tree` that starts from the weights of the hand model in `folder`.

    That model's tree may differ. Each branch that both trees have keeps its weights.
    """
    stored_nodes = {each.name: each for each in load_hand_manifest(folder).tree.nodes()}
    reader = new_reader(tree, pretrained=False)
    load_exported_weights(reader.extractor, folder / FEATURES_FILE)
    for each in tree.nodes():
        if stored := stored_nodes.get(each.name):
            _copy_shared_branches(
                reader.classifier_of(each), each, stored, folder / head_file(each)
            )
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


def export_reader(
    reader: TreeNetwork,
    framing: FramingRegressor,
    detector: DetectorRecord,
    paired: Sequence[str],
    sampler: SceneSampler,
    folder: Path,
    work: Path,
    any_hand: bool = False,
) -> DiverManifest:
    """Write the reader in int8 into `folder`, which already holds the detector's file.

    Args:
        reader: The trained features and classifiers.
        framing: The regressor that was trained with them.
        detector: Describes the detector in `folder`.
        paired: The signs that both hands must show, held apart.
        sampler: Supplies the scenes that set the int8 ranges.
        folder: The new model's folder.
        work: A folder for temporary files.
        any_hand: The model reads hands in any gloves, and not only in CADDIAN's.
    """
    tree = reader.tree
    trained = TrainedModel(
        architecture=READER,
        normalisation=IMAGENET,
        tree=tree,
        extractor=reader.extractor,
        width=2 * READER_WIDTH,
        load_classifier=lambda each: for_both_views(reader.classifier_of(each)),
    )
    export_model(trained, work / "float32")
    quantise_model(work / "float32", folder, _quantisation_crops(sampler, tree))
    shutil.rmtree(work / "float32")
    export_onnx(framing, (READER_WIDTH,), folder / FRAMING_FILE)

    margin = round(window_margin(READER.input_size), 4)
    hands = HandsRecord(margin=margin, paired=tuple(paired), any_hand=any_hand, reframes=True)
    changes = {"detector": detector, "hands": hands, "labels": [*tree.labels, *POSES]}
    manifest = load_manifest(folder, DiverManifest).model_copy(update=changes)
    manifest.save(folder)
    return manifest


def _quantisation_crops(sampler: SceneSampler, tree: Tree) -> Iterator[Array]:
    """Yield typical inputs of the feature network, each of shape (1, side, side, 3)."""
    random = np.random.default_rng(0)
    signs = [label for label in tree.labels if label != NONE]
    for _ in range(QUANTISATION_SCENES):
        for example in examples_of(sampler(signs, random), READER.input_size, random):
            yield example.crop[None]
