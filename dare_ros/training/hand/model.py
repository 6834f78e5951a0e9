"""From moments to a hand model's folder, starting from ImageNet or from another hand model."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dare_ros.signs.manifest import (
    FEATURES_FILE,
    LOCATOR_FILE,
    DiverManifest,
    LocatorRecord,
    head_file,
)
from dare_ros.signs.tree import NONE, Tree, node
from dare_ros.training.backbones import IMAGENET
from dare_ros.training.export import export_model, quantise_model
from dare_ros.training.hand.examples import crop_examples
from dare_ros.training.hand.moments import Source
from dare_ros.training.hand.networks import (
    LOCATOR_SIZE,
    READER,
    READER_WIDTH,
    BothViews,
    LocatorNetwork,
    reader_extractor,
)
from dare_ros.training.network import Trained
from dare_ros.training.whole_frame.finetune import TreeNetwork
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.training.export import export_onnx
from onboard_common.training.warm_start import load_exported_weights, stored_tensors

RANGE_MOMENTS = 64


def hand_tree(base: Tree, signs: Sequence[str]) -> Tree:
    """`base` cut down to these signs and `none`. Signs that it lacks hang from its root."""
    kept = base.pruned([NONE, *signs])
    assert kept is not None
    added = [sign for sign in signs if sign not in base.labels]
    return node(base.name, *(kept.children if isinstance(kept, Tree) else [kept]), *added)


@dataclass(frozen=True)
class HandModel:
    record: LocatorRecord
    locator: LocatorNetwork
    reader: TreeNetwork

    @property
    def signs(self) -> list[str]:
        return [label for label in self.reader.tree.labels if label != NONE]

    @classmethod
    def new(
        cls, tree: Tree, poses: Sequence[str], paired: Sequence[str], pretrained: bool = True
    ) -> "HandModel":
        """`tree` holds the signs and `none`."""
        width, height = LOCATOR_SIZE
        record = LocatorRecord(
            width=width, height=height, labels=(NONE, *poses), paired=tuple(paired)
        )
        reader = TreeNetwork(reader_extractor(pretrained), tree, READER_WIDTH, ())
        return cls(record, LocatorNetwork(record, pretrained), reader)

    def take_weights(self, folder: Path) -> None:
        """A head keeps the weights of each branch that it had there too."""
        old = load_hand_manifest(folder)
        load_exported_weights(self.reader.extractor, folder / FEATURES_FILE)
        load_exported_weights(self.locator, folder / LOCATOR_FILE)
        known = {each.name: each for each in old.tree.nodes()}
        for each, head in zip(self.reader.tree.nodes(), self.reader.heads, strict=True):
            if each.name not in known:
                continue
            stored = stored_tensors(folder / head_file(each))
            before = _branch_names(known[each.name])
            for name, weights in head.named_parameters():
                earlier = next(value for key, value in stored.items() if key.endswith(name))
                for row, branch in enumerate(_branch_names(each)):
                    if branch in before:
                        weights.data[row] = earlier[before.index(branch)]

    def export(self, source: Source, folder: Path, work: Path) -> DiverManifest:
        """The reader goes to int8, with ranges from `source`. The locator's boxes stay exact."""
        tree = self.reader.tree
        heads = dict(zip((each.name for each in tree.nodes()), self.reader.heads, strict=True))
        trained = Trained(
            READER,
            IMAGENET,
            tree,
            self.reader.extractor,
            2 * READER_WIDTH,
            lambda each: nn.Sequential(BothViews(), heads[each.name]),
        )
        export_model(trained, work / "float32")
        random = np.random.default_rng(0)
        moments = (source(self.signs, random) for _ in range(RANGE_MOMENTS))
        crops = (
            crop
            for moment in moments
            for crop, _ in crop_examples(moment, READER.input_size, random)
        )
        quantise_model(work / "float32", folder, (crop[None] for crop in crops))
        shutil.rmtree(work / "float32")
        shape = (self.record.height, self.record.width, 3)
        export_onnx(self.locator, shape, folder / LOCATOR_FILE, True, torch.uint8)
        labels = [*tree.labels, *self.record.labels[1:]]
        manifest = load_manifest(folder, DiverManifest).model_copy(
            update={"locator": self.record, "labels": labels}
        )
        manifest.save(folder)
        return manifest


def _branch_names(node: Tree) -> list[str]:
    return [child.name if isinstance(child, Tree) else child for child in node.children]


def load_hand_manifest(folder: Path) -> DiverManifest:
    manifest = load_manifest(folder, DiverManifest)
    if not manifest.locator or manifest.architecture != READER:
        raise InputError(f"model {folder}: --from needs a hand model, such as `default`")
    return manifest
