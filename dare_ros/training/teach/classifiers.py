"""Fit the tree's classifiers to the user's crops, on features that stay fixed.

Examples of what the model already knows are rehearsed beside them, which keeps the signs that the
user's data does not speak about as they were. A CADDIAN model rehearses renders, with its own
outputs as their targets. A `scuba` model rehearses the labelled exemplars that it keeps.
"""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dare_ros.signs.tree import NONE, Tree
from dare_ros.training.hand.model import OWN_NODE
from dare_ros.training.network import TreeNetwork
from dare_ros.training.teach.inputs import FeatureSet
from dare_ros.training.teach.starting_model import SCUBA, Family
from onboard_common.arrays import Array


@dataclass(frozen=True)
class FitSettings:
    """How closely the classifiers are fitted, and how far they may move."""

    # L-BFGS iterations. Raising it fits more closely.
    iterations: int = 120
    # The same for the first fit of a `scuba` model, which only chooses the inputs of the second.
    first_iterations: int = 25
    # The L2 penalty on leaving the starting weights, for a classifier of a taught sign, and for any
    # other. Raising one makes those classifiers change less.
    taught_penalty: float = 0.0003
    untaught_penalty: float = 0.01
    # The exemplars together weigh as much as this many taught classes.
    # Raising it guards the known signs more, and accepts fewer of the new ones.
    exemplars_weight: float = 5
    # An exemplar of `none` that gives the new signs this probability may show one, and is left out.
    # Raising it leaves out fewer.
    max_new_probability: float = 0.2
    # A sign is learnt for both hands if its mirror images already give it this mean probability.
    # Raising it mirrors fewer signs.
    min_mirror_probability: float = 0.25


SETTINGS = FitSettings()


def predict_probabilities(reader: TreeNetwork, features: Array) -> Array:
    """Return probabilities (N, labels) for features (N, width), in the tree's order."""
    with torch.no_grad():
        return reader.log_probabilities(torch.from_numpy(features)).exp().numpy()


@dataclass(frozen=True)
class Lesson:
    """What the classifiers are fitted to."""

    taught: FeatureSet  # augmented copies of the user's crops
    rehearsed: FeatureSet  # the renders or the exemplars
    family: Family

    def fit(self, start: TreeNetwork) -> TreeNetwork:
        """Return a copy of `start` that reads the taught inputs by their labels."""
        if self.family is not SCUBA:
            return self._fit(start, self._distillation_targets(start), SETTINGS.iterations)
        unmirrored = Lesson(self.taught[~self.taught.is_mirrored], self.rehearsed, self.family)
        first = unmirrored._fit(
            start, unmirrored._exemplar_targets(start), SETTINGS.first_iterations
        )
        final = Lesson(self._with_safe_mirrors(first), self._without_new_signs(first), self.family)
        return final._fit(start, final._exemplar_targets(start), SETTINGS.iterations)

    def _fit(self, start: TreeNetwork, rehearsed_targets: Array, iterations: int) -> TreeNetwork:
        """Minimise the cross entropy, and the distance from the weights of `start`."""
        reader, labels = copy.deepcopy(start), start.tree.labels
        targets = torch.from_numpy(np.vstack([self.taught.one_hot(labels), rehearsed_targets]))
        features = torch.from_numpy(np.concatenate([self.taught.features, self.rehearsed.features]))
        is_taught_label = torch.from_numpy(np.isin(labels, [NONE, *self.taught.labels]))
        known_rows = torch.from_numpy(self._rows_already_read(start))
        anchors = [
            (weights, weights.detach().clone(), self._penalty_of(node))
            for node in reader.tree.nodes()
            for weights in reader.classifier_of(node).parameters()
        ]
        optimiser = torch.optim.LBFGS(
            reader.heads.parameters(), max_iter=iterations, line_search_fn="strong_wolfe"
        )

        def loss_and_gradients() -> Tensor:
            optimiser.zero_grad()
            drift = sum(weight * (now - before).square().sum() for now, before, weight in anchors)
            log_probabilities = reader.log_probabilities(features)
            # Inputs that were already read rightly compete only among the taught labels. Otherwise
            # the classifiers would learn that any hand in this water shows one of the taught signs.
            normaliser = log_probabilities[known_rows][:, is_taught_label].logsumexp(1)
            log_likelihood = (targets * log_probabilities).sum() - normaliser.sum()
            loss = drift - log_likelihood / targets.sum()
            torch.autograd.backward(loss)
            return loss

        optimiser.step(loss_and_gradients)
        return reader

    def _is_new(self, reader: TreeNetwork) -> Array:
        """Return for each of the reader's labels whether it is one of the user's own signs."""
        return np.isin(reader.tree.labels, self.family.tree.labels, invert=True)

    def _distillation_targets(self, start: TreeNetwork) -> Array:
        """Return the outputs (N, labels) of `start`, with the new signs' shares moved to `none`."""
        targets, is_new = predict_probabilities(start, self.rehearsed.features), self._is_new(start)
        targets[:, start.tree.labels.index(NONE)] += targets[:, is_new].sum(1)
        targets[:, is_new] = 0
        return targets

    def _exemplar_targets(self, start: TreeNetwork) -> Array:
        """Return the exemplars' labels (N, labels), scaled by the weight that each one has."""
        rows_a_class = len(self.taught.labels) / len(set(self.taught.labels.tolist()))
        weight = SETTINGS.exemplars_weight * rows_a_class / len(self.rehearsed.labels)
        return weight * self.rehearsed.one_hot(start.tree.labels)

    def _with_safe_mirrors(self, first: TreeNetwork) -> FeatureSet:
        """Return the taught inputs, without the mirror images of signs that may have a side.

        `first` has seen no mirror image. If it still takes them for their sign, then that sign is
        upright or was shown with both hands. It does not take pointing left for pointing right.
        """
        taught, keep = self.taught, ~self.taught.is_mirrored
        for label in set(taught.labels[taught.is_mirrored].tolist()):
            rows = taught.is_mirrored & (taught.labels == label)
            means = predict_probabilities(first, taught.features[rows]).mean(0)
            own = means[first.tree.labels.index(label)]
            if own >= max(SETTINGS.min_mirror_probability, *means[self._is_new(first)]):
                keep |= rows
        return taught[keep]

    def _without_new_signs(self, first: TreeNetwork) -> FeatureSet:
        """Return the exemplars, without those of `none` that happen to show a new sign."""
        new = predict_probabilities(first, self.rehearsed.features)[:, self._is_new(first)].sum(1)
        return self.rehearsed[
            (self.rehearsed.labels != NONE) | (new < SETTINGS.max_new_probability)
        ]

    def _rows_already_read(self, start: TreeNetwork) -> Array:
        """Return all rows of those crops of known signs that `start` mostly reads rightly."""
        taught = self.taught
        read = np.array(start.tree.labels)[predict_probabilities(start, taught.features).argmax(1)]
        is_right = (read == taught.labels) & np.isin(
            taught.labels, list(self._taught_known_signs())
        )
        is_mostly_right = np.bincount(taught.origins, is_right - 0.5) > 0  # for each crop
        return np.flatnonzero(is_mostly_right[taught.origins])

    def _taught_known_signs(self) -> set[str]:
        return set(self.taught.labels.tolist()) & set(self.family.tree.labels) - {NONE}

    def _penalty_of(self, node: Tree) -> float:
        """Return how firmly that node's classifier is held to its starting weights."""
        has_to_learn = node.name == OWN_NODE or self._taught_known_signs() & set(node.labels)
        return SETTINGS.taught_penalty if has_to_learn else SETTINGS.untaught_penalty
