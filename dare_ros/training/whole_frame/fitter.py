"""Apply a recipe to a data set: choose the architecture and the tree, train, and predict."""

import math
import shutil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import PAPER_TREE, Tree, node
from dare_ros.training.backbones import Backbone, Extractor, load_backbone
from dare_ros.training.calibration import evenly_spaced
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.tree_file import read_tree
from dare_ros.training.export import check_classifier_size
from dare_ros.training.network import TrainedModel
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame import auto_tree, frozen
from dare_ros.training.whole_frame.features import FeatureFile, extract_features
from dare_ros.training.whole_frame.finetune import finetune
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.progress import note
from onboard_common.training.loop import find_device

BACKBONE_STRIDE = 32  # pixels; an input's side is rounded up to a multiple of it
MIN_INPUT_SIZE = 64  # pixels
PREDICTION_BATCH = 256  # samples


def architecture_for(recipe: Recipe, backbone: Backbone, views: int, side: int) -> Architecture:
    """Return the recipe's architecture for data with that many views of about `side` pixels."""
    is_paper = recipe.preset == "paper"
    size = backbone.native_size
    if not is_paper and not backbone.size_is_fixed:  # enlarging small pictures only costs time
        rounded_side = math.ceil(side / BACKBONE_STRIDE) * BACKBONE_STRIDE
        size = min(size, max(rounded_side, MIN_INPUT_SIZE))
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
    """Return the recipe's tree pruned to the labels, or None if it is to be built from the data.

    Raises InputError if the recipe and the labels do not fit together.
    """
    if len(labels) < 2:
        raise InputError(f"training needs two classes or more, and the data has only {labels[0]}")
    if recipe.variant != "dare" and recipe.tree:
        raise InputError(f"--variant {recipe.variant} has one classifier: leave out --tree")
    if recipe.variant != "dare" or recipe.tree == "flat":
        return node("RootNet", *labels)
    not_caddian = [label for label in labels if label not in PAPER_TREE.labels]
    name = recipe.tree or ("auto" if not_caddian else "paper")
    if name == "auto":
        return None
    if name == "paper" and not_caddian:
        raise InputError(f"the paper's tree lacks {', '.join(not_caddian)}: use --tree auto")
    whole = PAPER_TREE if name == "paper" else read_tree(Path(name), labels)
    pruned = whole.pruned(labels)
    assert isinstance(pruned, Tree)
    return pruned


class TreeFitter:
    """Trains one recipe on any rows of one data set, such as each fold in turn.

    For the paper's preset, it first computes every sample's frozen features. They are stored in the
    folder `cache`, where all folds and variants of one backbone share them.
    """

    def __init__(self, recipe: Recipe, data: Dataset, cache: Path) -> None:
        self._recipe = recipe
        self._data = data
        self._device = find_device(recipe.device)
        tree = fixed_tree(recipe, data.labels)
        self._backbone = load_backbone(recipe.backbone, recipe.preset != "paper", recipe.weights)
        self.architecture = architecture_for(recipe, self._backbone, data.views, data.side)
        self._view_width = self._backbone.width_at(self.architecture.input_size)
        check_classifier_size(self.architecture.views * self._view_width, self.architecture.hidden)
        self._cached_features: FeatureFile | None = None
        if recipe.preset == "paper":
            self._check_resources(tree, cache)
            self._cached_features = self._cache_features(cache)

    def train(self, rows: Array, work: Path) -> TrainedModel:
        """Train on those rows of the data, resuming from the checkpoints in `work`."""
        samples = self._data.at(rows)
        labels = list(dict.fromkeys(sample.label for sample in samples))
        tree = fixed_tree(self._recipe, labels) or self._automatic_tree(rows, labels, work)
        note(f"tree: {tree}")
        model = (self._recipe, self._backbone, self.architecture, tree)
        if self._cached_features:
            return frozen.train_classifiers(*model, self._data, rows, self._cached_features, work)
        return finetune(*model, samples, work)

    def predict(self, trained: TrainedModel, rows: Array) -> list[tuple[str, float]]:
        """Return each row's label and score in PyTorch, with one classifier in memory at a time."""
        cached, views = self._cached_features, self.architecture.views
        extracted = [] if cached else [self._extract(trained.extractor, rows, views)]
        chunks = np.array_split(rows, math.ceil(len(rows) / PREDICTION_BATCH))
        probabilities = {}
        for each in trained.tree.nodes():
            classifier = trained.softmax_classifier(each).to(self._device)
            batches = (
                (cached.read(chunk, trained.width) for chunk in chunks) if cached else extracted
            )
            with torch.no_grad():
                outputs = [classifier(batch.to(self._device)).cpu() for batch in batches]
            probabilities[each.name] = torch.cat(outputs)
        return [_descend(trained.tree, probabilities, index) for index in range(len(rows))]

    def feature_seconds(self, rows: Array) -> float:
        """Return those rows' share of the time that computing the cached features took."""
        share = len(rows) * self.architecture.views / len(self._data.samples) / self._data.views
        return share * self._cached_features.seconds if self._cached_features else 0.0

    def _check_resources(self, tree: Tree | None, cache: Path) -> None:
        """Say what the paper's preset needs, and raise InputError if the disk is too small."""
        data = self._data
        classifiers = len(list(tree.nodes())) if tree else len(data.labels) // 2 + 1
        disk, memory = frozen.estimate_resources(
            self.architecture, data.views * self._view_width, classifiers, len(data.samples)
        )
        note(
            f"{self._recipe.title} needs about {disk / 1e9:.1f} GB of disk and "
            f"{memory / 1e9:.1f} GB of memory"
        )
        already_written = sum(path.stat().st_size for path in cache.rglob("*"))
        if disk > (free := shutil.disk_usage(cache).free + already_written):
            raise InputError(
                f"only {free / 1e9:.1f} GB are free in {cache.parent}: lower --head-width"
            )

    def _cache_features(self, cache: Path) -> FeatureFile:
        data, size = self._data, self.architecture.input_size
        name = self._recipe.backbone.replace("/", "_")
        features = FeatureFile(cache / f"{name}.features", data.views * self._view_width)
        features.fill(self._backbone.extractor, data.samples, data.views, size, self._device)
        return features

    def _extract(self, extractor: Extractor, rows: Array, views: int) -> Tensor:
        """Return the features of those rows, shape (N, views * width of one view)."""
        samples, size = self._data.at(rows), self.architecture.input_size
        return torch.cat(list(extract_features(extractor, samples, views, size, self._device)))

    def _automatic_tree(self, rows: Array, labels: list[str], work: Path) -> Tree:
        """Return a tree built from the data. It is stored, as a resumed run needs the same one."""
        saved = work / "tree.json"
        if not saved.exists():
            tree = auto_tree.tree_from_confusion(self._probe_confusion(rows, labels), labels)
            saved.with_suffix(".part").write_text(tree.model_dump_json(), "utf-8")
            saved.with_suffix(".part").replace(saved)
        return Tree.model_validate_json(saved.read_bytes())

    def _probe_confusion(self, rows: Array, labels: list[str]) -> Array:
        """Return the confusions of a linear probe on left views of some rows of each class."""
        settings = auto_tree.SETTINGS
        classes = np.array([labels.index(sample.label) for sample in self._data.at(rows)])
        by_class = (np.flatnonzero(classes == each).tolist() for each in range(len(labels)))
        chosen = np.concatenate([evenly_spaced(each, settings.probe_samples) for each in by_class])
        if self._cached_features:
            features = self._cached_features.read(rows[chosen], self._view_width)
        else:
            features = self._extract(self._backbone.extractor, rows[chosen], views=1)
        columns = np.random.default_rng(0).permutation(self._view_width)[: settings.probe_features]
        return auto_tree.soft_confusion(features.numpy()[:, columns], classes[chosen])


def _descend(tree: Tree, probabilities: dict[str, Tensor], index: int) -> tuple[str, float]:
    """Return one sample's label and score, given each node's probabilities (samples, children)."""
    label, scores = tree.descend(lambda each: probabilities[each.name][index].tolist())
    return label, scores[label]
