"""Create a sign reader, and export one into a hand model's folder."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from torch import nn

from dare_ros.divers.detector import DetectorRecord
from dare_ros.signs.manifest import (
    FRAMING_FILE,
    DiverManifest,
    HandsRecord,
    head_file,
)
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES, Tree, node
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
from onboard_common.models.folder import load_manifest
from onboard_common.training.export import export_onnx

QUANTISATION_SCENES = 64  # their crops set the ranges of the int8 activations
OWN_NODE = "OwnNet"  # the classifier that tells a user's own signs from each other and from `none`


def hand_tree(signs: Sequence[str], known: Tree = PAPER_TREE) -> Tree:
    """Return the tree `known`, pruned to these signs and `none`.

    Signs that it lacks go on the branch of `none`, where they take no probability from its own.
    """
    own_signs = [sign for sign in signs if sign not in known.labels]
    kept = known.pruned(signs)
    if kept is None:
        return node(OWN_NODE, NONE, *own_signs)
    return node(known.name, node(OWN_NODE, NONE, *own_signs) if own_signs else NONE, kept)


def new_reader(tree: Tree) -> TreeNetwork:
    """Return a reader with untrained linear classifiers, and ImageNet features."""
    return TreeNetwork(reader_extractor(), tree, READER_WIDTH, hidden=())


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


def export_classifiers(reader: TreeNetwork, width: int, folder: Path) -> None:
    """Write the classifiers of one view's `width` features, so that they take a pair's."""
    for each in reader.tree.nodes():
        network = nn.Sequential(for_both_views(reader.classifier_of(each), width), nn.Softmax(1))
        export_onnx(network, (2 * width,), folder / head_file(each))


def _quantisation_crops(sampler: SceneSampler, tree: Tree) -> Iterator[Array]:
    """Yield typical inputs of the feature network, each of shape (1, side, side, 3)."""
    random = np.random.default_rng(0)
    signs = [label for label in tree.labels if label != NONE]
    for _ in range(QUANTISATION_SCENES):
        for example in examples_of(sampler(signs, random), READER.input_size, random):
            yield example.crop[None]
