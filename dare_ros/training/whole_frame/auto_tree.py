"""Build the tree from the data: classes that get confused share a classifier of their own."""

import itertools
import math

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dare_ros.signs.tree import NONE, Tree, node
from onboard_common.arrays import Array

MAX_LEAVES = 3  # of one node, before it is split again


def soft_confusion(features: Array, classes: Array) -> Array:
    """Row i: the mean probabilities that a linear probe gives to unseen samples of class i."""
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
    if np.bincount(classes).min() < 2:
        probabilities = probe.fit(features, classes).predict_proba(features)
    else:
        # Unshuffled halves keep neighbouring frames together.
        probabilities = cross_val_predict(
            probe, features, classes, cv=StratifiedKFold(2), method="predict_proba"
        )
    return np.stack([probabilities[classes == each].mean(0) for each in range(classes.max() + 1)])


def tree_from_confusion(confusion: Array, labels: list[str]) -> Tree:
    distance = -np.log((confusion + confusion.T) / 2 + 1e-9)
    numbers = itertools.count(1)

    def grow(members: list[int]) -> Tree | str:
        if len(members) == 1:
            return labels[members[0]]
        name = f"Auto{next(numbers)}"
        if len(members) <= MAX_LEAVES:
            return node(name, *(labels[member] for member in members))
        count = math.ceil(math.sqrt(len(members)))
        clustering = AgglomerativeClustering(count, metric="precomputed", linkage="average")
        groups = clustering.fit_predict(distance[np.ix_(members, members)])
        parts = (np.array(members)[groups == group].tolist() for group in dict.fromkeys(groups))
        return node(name, *map(grow, parts))

    signs = grow([index for index, label in enumerate(labels) if label != NONE])
    # Most frames show nothing, and then only one head need run.
    return node("Auto0", NONE, signs) if NONE in labels or isinstance(signs, str) else signs
