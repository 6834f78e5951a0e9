"""New heads on a hand model's features, which stay as they are."""

import copy
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dare_ros.signs.crops import crop_window
from dare_ros.signs.tree import NONE, PAPER_TREE, Tree
from dare_ros.simulation.signs import FORMS
from dare_ros.training.hand.examples import MARGIN, Cut, crop_examples, varied
from dare_ros.training.hand.model import OWN_NODE
from dare_ros.training.hand.moments import rendered
from dare_ros.training.teach.showings import Showing
from dare_ros.training.whole_frame.finetune import TreeNetwork
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import track

CROPS_A_CLASS, MOST_CROPS = 600, 6000
RENDERED_MOMENTS = 1000
OWN_MURK = 0.5  # filmed hands have blur of their own
ITERATIONS = 120
# How hard a head is held to the weights that it starts from: one with nothing to learn, and others.
KNOWN_ANCHOR, OWN_ANCHOR = 0.01, 0.0003


@dataclass(frozen=True)
class Lessons:
    """Feature vectors (N, width), each with its label and the showing or render that it is of."""

    features: Array
    labels: Array
    origins: Array

    def __getitem__(self, rows: Array) -> "Lessons":
        return Lessons(self.features[rows], self.labels[rows], self.origins[rows])

    @staticmethod
    def of(network: OnnxNetwork, crops: list[tuple[Array, str, int]]) -> "Lessons":
        pictures, labels, origins = zip(*crops, strict=True)
        features = np.concatenate([network(each[None]) for each in track(pictures, "features")])
        return Lessons(features, np.array(labels), np.array(origins))


def plain_crops(showings: list[Showing], side: int) -> list[tuple[Array, str, int]]:
    """As the node would cut them."""
    edge = (MARGIN - 1) * side / 2
    window = (edge, edge, edge + side, edge + side)
    return [
        (normalise_contrast(crop_window(each.picture, window, side)), each.label, index)
        for index, each in enumerate(showings)
    ]


def varied_crops(
    showings: list[Showing], side: int, effort: float, random: np.random.Generator
) -> list[tuple[Array, str, int]]:
    """As many of each label, in other light, blur and places."""
    counts = Counter(each.label for each in showings)
    wanted = effort * min(CROPS_A_CLASS, MOST_CROPS / len(counts))
    return [
        (varied(Cut(each.picture, each.label), side, random, OWN_MURK).crop, each.label, index)
        for index, each in enumerate(showings)
        for _ in range(max(round(wanted / counts[each.label]), 1))
    ]


def rendered_crops(
    known: list[str], side: int, effort: float, random: np.random.Generator
) -> list[tuple[Array, str, int]]:
    """Of the CADDIAN signs among `known`, and of hands that show no sign."""
    signs = [label for label in known if label in FORMS]
    drawn, source = signs + [NONE] * max(len(signs), 1), rendered([])
    return [
        (each.crop, each.label, index)
        for index in track(range(max(round(effort * RENDERED_MOMENTS), 50)), "rendering")
        for each in crop_examples(source(drawn, random), side, random)
    ]


def probabilities(reader: TreeNetwork, features: Array) -> Array:
    """(N, labels), in the order of the tree's labels."""
    with torch.no_grad():
        return reader.leaves(torch.from_numpy(features)).exp().numpy()


def _already_read(start: TreeNetwork, own: Lessons) -> Array:
    """The rows of those showings of CADDIAN signs of which `start` reads most crops rightly."""
    read = np.array(start.tree.labels)[probabilities(start, own.features).argmax(1)]
    is_right = (read == own.labels) & np.isin(own.labels, list(FORMS))
    return np.flatnonzero(np.bincount(own.origins, is_right - 0.5)[own.origins] > 0)


def fit_heads(start: TreeNetwork, own: Lessons, renders: Lessons) -> TreeNetwork:
    """The renders are to be read as `start` reads them, so CADDIAN moves only where `own` asks."""
    reader, labels = copy.deepcopy(start, {id(start.extractor): start.extractor}), start.tree.labels
    as_before = probabilities(start, renders.features)
    is_new = np.isin(labels, PAPER_TREE.labels, invert=True)
    as_before[:, labels.index(NONE)] += as_before[:, is_new].sum(1)
    as_before[:, is_new] = 0
    wanted = torch.from_numpy(np.vstack([own.labels[:, None] == np.array(labels), as_before]))
    features = torch.from_numpy(np.concatenate([own.features, renders.features]))
    adapted = set(own.labels.tolist()) & set(FORMS)

    is_taught = torch.from_numpy(np.isin(labels, [NONE, *own.labels]))
    known_rows = torch.from_numpy(_already_read(start, own))

    def pull(node: Tree) -> float:
        return OWN_ANCHOR if node.name == OWN_NODE or adapted & set(node.labels) else KNOWN_ANCHOR

    anchors = [
        (weights, weights.detach().clone(), pull(node))
        for node, head in zip(reader.tree.nodes(), reader.heads, strict=True)
        for weights in head.parameters()
    ]
    optimiser = torch.optim.LBFGS(
        reader.heads.parameters(), max_iter=ITERATIONS, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        moved = sum(pull * (now - before).square().sum() for now, before, pull in anchors)
        logs = reader.leaves(features)
        # Else the heads would learn that in this water a hand shows one of the taught signs.
        among_taught = logs[known_rows][:, is_taught].logsumexp(1)
        total = moved - ((wanted * logs).sum() - among_taught.sum()) / len(logs)
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)
    return reader
