"""A recipe applied to a data set: the architecture, the tree, training and prediction."""

import shutil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import PAPER_TREE, Tree, node
from dare_ros.training.backbones import Backbone, Extractor, load_backbone
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.tree_file import read_tree
from dare_ros.training.export import check_head_size
from dare_ros.training.network import Trained, choose_leaves
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame import frozen
from dare_ros.training.whole_frame.auto_tree import soft_confusion, tree_from_confusion
from dare_ros.training.whole_frame.features import FeatureFile, extract
from dare_ros.training.whole_frame.finetune import finetune
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.progress import note
from onboard_common.training.loop import find_device

PROBE_SAMPLES = 40  # of each class, for the automatic tree
PROBE_FEATURES = 4096
PREDICT_BATCH = 256


def architecture_for(recipe: Recipe, backbone: Backbone, views: int, side: int) -> Architecture:
    """`views` and `side` are what the data offers."""
    is_paper, size = recipe.preset == "paper", backbone.native_size
    if not is_paper and not backbone.size_is_fixed:
        size = min(size, max(-(-side // 32) * 32, 64))  # enlarging small pictures only costs time
    hidden = tuple(len(bias) for _, bias in backbone.hidden) if is_paper else ()
    if recipe.head_width:
        hidden = (recipe.head_width,) * len(hidden) if is_paper else (recipe.head_width,)
    return Architecture(
        backbone=recipe.backbone,
        views=1 if recipe.variant == "regular" or views == 1 else 2,
        input_size=recipe.size or size,
        pooled=not is_paper,
        hidden=hidden,
    )


def fixed_tree(recipe: Recipe, labels: list[str]) -> Tree | None:
    """The tree that the recipe names, or None if it is to be built from the data."""
    if len(labels) < 2:
        raise InputError(f"training needs two classes or more, and the data has only {labels[0]}")
    strangers = [label for label in labels if label not in PAPER_TREE.labels]
    if recipe.variant != "dare" and recipe.tree:
        raise InputError(f"--variant {recipe.variant} has one classifier: leave out --tree")
    if recipe.variant != "dare" or recipe.tree == "flat":
        return node("RootNet", *labels)
    if recipe.tree == "paper" and strangers:
        raise InputError(f"the paper's tree lacks {', '.join(strangers)}: use --tree auto")
    if recipe.tree == "auto" or (recipe.tree is None and strangers):
        return None
    name = recipe.tree or "paper"
    whole = PAPER_TREE if name == "paper" else read_tree(Path(name), labels)
    pruned = whole.pruned(labels)
    assert isinstance(pruned, Tree)
    return pruned


class TreeFitter:
    """`cache` holds frozen features, which every fold and variant of one backbone shares."""

    def __init__(self, recipe: Recipe, data: Dataset, cache: Path) -> None:
        self._recipe, self._data, self._cache = recipe, data, cache
        self._device = find_device(recipe.device)
        tree = fixed_tree(recipe, data.labels)
        self._backbone = load_backbone(recipe.backbone, recipe.preset != "paper", recipe.weights)
        self.architecture = architecture_for(recipe, self._backbone, data.views, data.side)
        size = self.architecture.input_size
        self._view_width = self._backbone.width_at(size)
        check_head_size(self.architecture.views * self._view_width, self.architecture.hidden)
        self._features: FeatureFile | None = None
        if recipe.preset == "paper":
            self._state_needs(len(list(tree.nodes())) if tree else len(data.labels) // 2 + 1)
            name = recipe.backbone.replace("/", "_")
            self._features = FeatureFile(cache / f"{name}.features", data.views * self._view_width)
            self._features.fill(
                self._backbone.extractor, data.samples, data.views, size, self._device
            )

    def _state_needs(self, heads: int) -> None:
        width = self._data.views * self._view_width
        disk, memory = frozen.needs(self.architecture, width, heads, len(self._data.samples))
        note(
            f"{self._recipe.title} needs about {disk / 1e9:.1f} GB of disk and "
            f"{memory / 1e9:.1f} GB of memory"
        )
        written = sum(path.stat().st_size for path in self._cache.rglob("*"))
        if disk > (free := shutil.disk_usage(self._cache).free + written):
            raise InputError(
                f"only {free / 1e9:.1f} GB are free in {self._cache.parent}: lower --head-width"
            )

    def feature_seconds(self, rows: Array) -> float:
        """These rows' share of the time that the cached features took."""
        share = len(rows) * self.architecture.views / len(self._data.samples) / self._data.views
        return share * self._features.seconds if self._features else 0.0

    def train(self, rows: Array, work: Path) -> Trained:
        samples = self._data.at(rows)
        labels = list(dict.fromkeys(sample.label for sample in samples))
        tree = fixed_tree(self._recipe, labels) or self._grown_tree(rows, labels, work)
        note(f"tree: {tree}")
        model = (self._recipe, self._backbone, self.architecture, tree)
        if self._features:
            return frozen.train_heads(*model, self._data, rows, self._features, work)
        return finetune(*model, samples, work)

    def _extracted(self, extractor: Extractor, rows: Array, views: int) -> Tensor:
        size = self.architecture.input_size
        return torch.cat(list(extract(extractor, self._data.at(rows), views, size, self._device)))

    def _grown_tree(self, rows: Array, labels: list[str], work: Path) -> Tree:
        saved = work / "tree.json"  # a resumed run must keep the tree that its heads belong to
        if not saved.exists():
            classes = np.array([labels.index(sample.label) for sample in self._data.at(rows)])
            members = (np.flatnonzero(classes == each) for each in range(len(labels)))
            chosen = np.concatenate([own[:: -(-len(own) // PROBE_SAMPLES)] for own in members])
            if self._features:
                features = self._features.read(rows[chosen], self._view_width)
            else:
                features = self._extracted(self._backbone.extractor, rows[chosen], 1)
            some = np.random.default_rng(0).permutation(self._view_width)[:PROBE_FEATURES]
            confusion = soft_confusion(features.numpy()[:, some], classes[chosen])
            tree = tree_from_confusion(confusion, labels)
            saved.with_suffix(".part").write_text(tree.model_dump_json(), "utf-8")
            saved.with_suffix(".part").replace(saved)
        return Tree.model_validate_json(saved.read_bytes())

    def predict(self, trained: Trained, rows: Array) -> list[tuple[str, float]]:
        """Labels and scores in PyTorch, with one head in memory at a time."""
        cached, views = self._features, self.architecture.views
        tuned = [] if cached else [self._extracted(trained.extractor, rows, views)]
        chunks = np.array_split(rows, -(-len(rows) // PREDICT_BATCH))
        probabilities = {}
        for each in trained.tree.nodes():
            head = trained.probabilities(each).to(self._device)
            batches = (cached.read(chunk, trained.width) for chunk in chunks) if cached else tuned
            with torch.no_grad():
                outputs = [head(batch.to(self._device)).cpu() for batch in batches]
            probabilities[each.name] = torch.cat(outputs)
        return choose_leaves(trained.tree, probabilities)
