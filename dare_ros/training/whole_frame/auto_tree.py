"""Build a tree from the data, so that classes that get confused share a classifier of their own.

A linear probe on the backbone's features shows which classes are confused. They are then grouped
by agglomerative clustering, and each group is split again until it is small.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dare_ros.signs.tree import NONE, Tree, node
from onboard_common.arrays import Array


@dataclass(frozen=True)
class AutoTreeSettings:
    """How the probe is fitted, and how finely the classes are grouped."""

    # Samples of each class that the probe sees. Raising it is steadier and slower.
    probe_samples: int = 40
    # Features that it sees, chosen at random. Raising it is steadier and slower.
    probe_features: int = 4096
    # Its inverse regularisation, scikit-learn's C. Raising it makes the confusions sharper.
    probe_c: float = 0.01
    # The classes that one classifier may tell apart. Raising it gives a flatter tree.
    max_leaves: int = 3


SETTINGS = AutoTreeSettings()


def soft_confusion(features: Array, classes: Array) -> Array:
    """Return a (C, C) matrix whose row i is a linear probe's mean output for unseen class i.

    `features` has shape (N, width), and `classes` (N,) holds class numbers from 0 to C - 1.
    """
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=SETTINGS.probe_c, max_iter=300))
    if np.bincount(classes).min() < 2:  # too few samples to leave any out
        probabilities = probe.fit(features, classes).predict_proba(features)
    else:
        # Unshuffled halves keep neighbouring frames together.
        probabilities = cross_val_predict(
            probe, features, classes, cv=StratifiedKFold(2), method="predict_proba"
        )
    return np.stack([probabilities[classes == each].mean(0) for each in range(classes.max() + 1)])


def tree_from_confusion(confusion: Array, labels: list[str]) -> Tree:
    """Return a tree in which labels are near each other if the (C, C) matrix confuses them."""
    distances = -np.log((confusion + confusion.T) / 2 + 1e-9)
    node_numbers = itertools.count(1)

    def grow(members: list[int]) -> Tree | str:
        """Return the subtree of those class numbers."""
        if len(members) == 1:
            return labels[members[0]]
        name = f"Auto{next(node_numbers)}"
        if len(members) <= SETTINGS.max_leaves:
            return node(name, *(labels[member] for member in members))
        branches = math.ceil(math.sqrt(len(members)))
        clustering = AgglomerativeClustering(branches, metric="precomputed", linkage="average")
        clusters = clustering.fit_predict(distances[np.ix_(members, members)])
        groups = (np.array(members)[clusters == each].tolist() for each in dict.fromkeys(clusters))
        return node(name, *map(grow, groups))

    signs = grow([index for index, label in enumerate(labels) if label != NONE])
    # `none` branches off at the root. Most frames show no sign, and then only one classifier runs.
    return node("Auto0", NONE, signs) if NONE in labels or isinstance(signs, str) else signs
