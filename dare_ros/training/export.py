"""Write a trained model as a folder of ONNX files and a manifest, in float32 or in int8."""

import shutil
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import torch

from dare_ros.signs.manifest import FEATURES_FILE, DiverManifest, head_file
from dare_ros.training.network import TrainedModel
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.progress import track
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions, quantise_weights

UNCALIBRATED_THRESHOLD = 0.9  # a model keeps it until held-back data sets a better one
MAX_CLASSIFIER_WEIGHTS = 500e6  # at 4 bytes each, this is ONNX's limit of 2 GB a file
MIN_BYTES_TO_QUANTISE = 2**22  # a smaller classifier takes no time to run, so it stays exact


def export_model(trained: TrainedModel, folder: Path) -> DiverManifest:
    """Write the model into `folder` in float32, and return its manifest."""
    size = trained.architecture.input_size
    folder.mkdir(exist_ok=True)
    export_onnx(trained.extractor, (size, size, 3), folder / FEATURES_FILE, input_type=torch.uint8)
    for node in track(list(trained.tree.nodes()), "exporting"):
        export_onnx(trained.softmax_classifier(node), (trained.width,), folder / head_file(node))
    manifest = DiverManifest(
        threshold=UNCALIBRATED_THRESHOLD,
        architecture=trained.architecture,
        normalisation=trained.normalisation,
        labels=trained.tree.labels,
        tree=trained.tree,
    )
    manifest.save(folder)
    return manifest


def check_classifier_size(width: int, hidden: tuple[int, ...]) -> None:
    """Raise InputError if a classifier on `width` features would be too large to export."""
    weights = sum(inputs * outputs for inputs, outputs in pairwise((width, *hidden)))
    if weights > MAX_CLASSIFIER_WEIGHTS:
        raise InputError("a classifier would pass ONNX's 2 GB a file: lower --head-width or --size")


def quantise_model(source: Path, folder: Path, examples: Iterable[Array]) -> None:
    """Write an int8 copy of the float32 model in `source` into `folder`.

    `examples` set the ranges of the activations. Each is BGR bytes of shape (views, size, size, 3).
    """
    manifest = load_manifest(source, DiverManifest)
    folder.mkdir(exist_ok=True)
    quantise_convolutions(source / FEATURES_FILE, folder / FEATURES_FILE, examples)
    for name in track([head_file(node) for node in manifest.tree.nodes()], "quantising"):
        if (source / name).stat().st_size < MIN_BYTES_TO_QUANTISE:
            shutil.copy(source / name, folder / name)
        else:
            quantise_weights(source / name, folder / name)
    manifest.model_copy(update={"precision": "int8"}).save(folder)
