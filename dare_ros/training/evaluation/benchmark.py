"""Time diver models on one thread, in ONNX Runtime and in eager PyTorch, for `dare benchmark`.

A whole-frame model is timed down the longest path of its tree, which is its worst case.
"""

import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.frame_reader import FrameReader
from dare_ros.signs.manifest import Architecture
from dare_ros.signs.tree import PAPER_TREE, Tree, node
from dare_ros.signs.views import prepare_views
from dare_ros.simulation.dive import CLOSING, OPENING, Dive, stereo_cameras
from dare_ros.simulation.scenes import HEIGHT, WIDTH
from dare_ros.simulation.signs import FORMS
from dare_ros.training.backbones import Backbone, load_backbone
from dare_ros.training.export import check_classifier_size, export_model, quantise_model
from dare_ros.training.network import TrainedModel, build_classifier
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.fitter import architecture_for, fixed_tree
from onboard_common.images.frames import Frame
from onboard_common.timing import median_ms

TIMING_SECONDS = 1.5  # for which each measurement is repeated
DIVE_DISTANCE = 1.6  # metres to the rendered diver that a hand model is timed on
PAIRS_A_SIGN = 3  # of that dive
FRAME_PERIOD_NS = 10**8  # between those pairs' stamps


@dataclass(frozen=True)
class Timing:
    """The median milliseconds that a model takes for one 640x480 pair."""

    heads: int  # the number of classifiers on the tree's longest path
    eager_ms: float  # in eager PyTorch
    exported_ms: dict[str, float]  # in ONNX Runtime, by precision
    eager_model: str = "the same"  # what ran in PyTorch


def time_recipe(recipe: Recipe) -> Timing:
    """Time a recipe's model for CADDY's 20 classes. Random weights take as long as trained ones."""
    model, pair = _untrained_recipe(recipe), _noise_pair()
    views = prepare_views(*pair, model.architecture.views, model.architecture.input_size)
    with tempfile.TemporaryDirectory(prefix="dare-") as scratch:
        float32, int8 = Path(scratch, "float32"), Path(scratch, "int8")
        export_model(model, float32)
        quantise_model(float32, int8, [views])
        exported_ms = {
            folder.name: median_ms(partial(Classifier(folder).classify, *pair), TIMING_SECONDS)
            for folder in (float32, int8)
        }
    return Timing(len(model.tree.longest_path()), _time_eager(model), exported_ms)


def time_model(folder: Path) -> Timing:
    """Time the files of a model folder, beside the same architecture in PyTorch."""
    classifier = Classifier(folder)
    manifest, architecture = classifier.manifest, classifier.manifest.architecture
    if manifest.detector:
        return _time_hand_model(classifier)
    backbone = load_backbone(architecture.backbone, architecture.pooled, pretrained=False)
    path, pair, reader = manifest.tree.longest_path(), _noise_pair(), FrameReader(folder, manifest)

    def run() -> None:
        features = reader.features(*pair)
        for each in path:
            reader.networks.heads[each.name](features)

    eager_ms = _time_eager(_untrained_chain(backbone, architecture, path))
    return Timing(len(path), eager_ms, {manifest.precision: median_ms(run, TIMING_SECONDS)})


def _time_hand_model(classifier: Classifier) -> Timing:
    """Time a hand model on a rendered dive, as the node runs it, beside the paper's AlexNet.

    Noise would not do as its input, since its work depends on what it finds in the picture.
    """
    dive, random = Dive([*FORMS], distance=DIVE_DISTANCE), np.random.default_rng(0)
    times = np.linspace(OPENING, dive.seconds - CLOSING, PAIRS_A_SIGN * len(FORMS))
    pairs = cycle([[*map(Frame, dive.scene_at(time).pair(random))] for time in times])
    observer, cameras, stamps = (
        DiverObserver(classifier),
        stereo_cameras(),
        count(1, FRAME_PERIOD_NS),
    )

    def run() -> None:
        left, right = next(pairs)
        observer.observe(left, right, cameras, next(stamps))

    alexnet = _untrained_recipe(Recipe("paper", "alexnet"))
    eager_ms = _time_eager(alexnet)
    exported_ms: dict[str, float] = {classifier.manifest.precision: median_ms(run, TIMING_SECONDS)}
    return Timing(len(alexnet.tree.longest_path()), eager_ms, exported_ms, "alexnet DARE")


def _time_eager(model: TrainedModel) -> float:
    """Return milliseconds in PyTorch, which also gets both views as one batch, to be fair."""
    classifiers = [model.softmax_classifier(each) for each in model.tree.nodes()]
    pair, architecture = _noise_pair(), model.architecture

    def run() -> None:
        views = prepare_views(*pair, architecture.views, architecture.input_size)
        features = model.extractor(torch.from_numpy(views)).reshape(1, -1)
        for classifier in classifiers:
            classifier(features)

    torch.set_num_threads(1)
    with torch.inference_mode():
        return median_ms(run, TIMING_SECONDS)


def _noise_pair() -> tuple[Frame, Frame]:
    left, right = np.random.default_rng(0).integers(0, 256, (2, HEIGHT, WIDTH, 3), np.uint8)
    return Frame(left), Frame(right)


def _untrained_recipe(recipe: Recipe) -> TrainedModel:
    """Return the longest path of the model that the recipe would train on CADDY's pairs."""
    backbone = load_backbone(recipe.backbone, recipe.preset != "paper", pretrained=False)
    tree = fixed_tree(recipe, PAPER_TREE.labels) or PAPER_TREE
    architecture = architecture_for(recipe, backbone, views=2, side=WIDTH)
    return _untrained_chain(backbone, architecture, tree.longest_path())


def _untrained_chain(
    backbone: Backbone, architecture: Architecture, path: list[Tree]
) -> TrainedModel:
    """Return a model with only the classifiers of `path`, each of which always picks the next."""
    width = architecture.views * backbone.width_at(architecture.input_size)
    check_classifier_size(width, architecture.hidden)
    for weight in backbone.extractor.parameters():
        # Equal tensors, such as fresh biases, are exported once, which keeps their layers in float.
        weight.data += 1e-3 * torch.randn_like(weight)
    chain: Tree | str = "last"
    for each in reversed(path):
        dead_ends = (f"{each.name} {index}" for index in range(1, len(each.children)))
        chain = node(each.name, chain, *dead_ends)
    assert isinstance(chain, Tree)

    def always_first_child(each: Tree) -> nn.Module:
        classifier = build_classifier(width, architecture.hidden, len(each.children))
        classifier[-1].get_parameter("bias").data[0] = 1e3
        return classifier

    return TrainedModel(
        architecture, backbone.normalisation, chain, backbone.extractor, width, always_first_child
    )
