"""The default preset: fine-tune the backbone and all classifiers together, with augmentation."""

import copy
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import NONE, PAPER_TREE, Tree
from dare_ros.training.backbones import Backbone, Extractor
from dare_ros.training.data.samples import Sample
from dare_ros.training.network import TrainedModel, TreeNetwork
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.augment import augment, scramble
from dare_ros.training.whole_frame.features import load_views
from onboard_common.training.loop import Schedule, fast_precision, fit


@dataclass(frozen=True)
class FineTuningSettings:
    """The hyperparameters of the default preset."""

    # Pictures in a batch, where a pair counts as two. Raising it takes more memory.
    views_a_batch: int = 32
    # AdamW's peak rate. Raising it forgets the pretraining sooner.
    learning_rate: float = 5e-4
    # The share of each target that is spread over all labels. Raising it lowers the scores.
    label_smoothing: float = 0.02
    # The share of the backbone's tensors, from its input on, that stay fixed. They find edges, and
    # cost the most to train. Raising it is faster and adapts less.
    frozen_share: float = 0.24
    # Without --epochs, the epochs are this number over the root of the sample count, since large
    # sets are mostly near-duplicates. Raising it trains longer.
    epoch_scale: float = 260
    # The fewest and the most epochs that this rule may give.
    epoch_limits: tuple[float, float] = (3, 15)


SETTINGS = FineTuningSettings()


def default_epochs(sample_count: int) -> float:
    """Return the number of epochs for that many samples, when the user gives none."""
    fewest, most = SETTINGS.epoch_limits
    return min(max(SETTINGS.epoch_scale / math.sqrt(sample_count), fewest), most)


class _BalancedBatches:
    """Makes augmented batches in which every class is equally likely. A step fixes its batch."""

    def __init__(
        self, samples: list[Sample], labels: list[str], architecture: Architecture, seed: int
    ) -> None:
        self.size = SETTINGS.views_a_batch // architecture.views
        self._samples = samples
        self._labels = labels
        self._architecture = architecture
        self._seed = seed
        counts = Counter(sample.label for sample in samples)
        self._chances = np.array([1 / counts[sample.label] / len(counts) for sample in samples])
        # CADDIAN is signed with either hand. Other signs may mean something else in a mirror.
        self._may_mirror = set(labels) <= set(PAPER_TREE.labels)

    def __call__(self, step: int) -> tuple[Tensor, Tensor]:
        """Return BGR bytes (N, views, size, size, 3) and target probabilities (N, labels)."""
        random, labels = np.random.default_rng([self._seed, step]), self._labels
        rows = random.choice(len(self._samples), self.size, p=self._chances)
        samples = [self._samples[row] for row in rows]
        pixels = load_views(samples, self._architecture.views, self._architecture.input_size)
        for index, sample in enumerate(samples):
            pixels[index] = augment(pixels[index], random, self._may_mirror, sample.right is None)
        one_hot, smoothing = torch.eye(len(labels)), SETTINGS.label_smoothing
        targets = one_hot[[labels.index(sample.label) for sample in samples]]
        targets = (1 - smoothing) * targets + smoothing / len(labels)
        # One picture shows no sign. Otherwise data with no `none` would teach that all pictures do.
        pixels[0] = scramble(pixels[0], random)
        targets[0] = one_hot[labels.index(NONE)] if NONE in labels else 1 / len(labels)
        return torch.from_numpy(pixels), targets


def finetune(
    recipe: Recipe,
    backbone: Backbone,
    architecture: Architecture,
    tree: Tree,
    samples: list[Sample],
    work: Path,
) -> TrainedModel:
    """Train a copy of the backbone and new classifiers, resuming from a checkpoint in `work`."""
    device = torch.device(recipe.device)
    width = architecture.views * backbone.width_at(architecture.input_size)
    torch.manual_seed(recipe.seed)
    network = TreeNetwork(copy.deepcopy(backbone.extractor), tree, width, architecture.hidden)
    _freeze_first_layers(network.extractor)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    batches = _BalancedBatches(samples, tree.labels, architecture, recipe.seed)

    def cross_entropy_at(step: int) -> Tensor:
        pixels, targets = batches(step)
        with fast_precision(device):
            log_probabilities: Tensor = network(pixels.to(device))
        return -(targets.to(device) * log_probabilities).sum(1).mean()

    epochs = recipe.epochs or default_epochs(len(samples))
    schedule = Schedule(math.ceil(epochs * len(samples) / batches.size), SETTINGS.learning_rate)
    fit(network, cross_entropy_at, schedule, "fine-tuning", work / "network.pt")
    network.cpu()
    return TrainedModel(
        architecture, backbone.normalisation, tree, network.extractor, width, network.classifier_of
    )


def _freeze_first_layers(extractor: Extractor) -> None:
    tensors = list(extractor.parameters())
    for tensor in tensors[: math.ceil(SETTINGS.frozen_share * len(tensors))]:
        tensor.requires_grad_(False)
