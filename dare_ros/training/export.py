"""From a trained network to the files of a model folder, in float32 or int8."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import torch

from dare_ros.signs.manifest import FEATURES_FILE, DiverManifest, head_file
from dare_ros.training.network import Trained
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.progress import track
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions, quantise_weights

UNCALIBRATED_THRESHOLD = 0.9
MAX_HEAD_WEIGHTS = 500e6  # ONNX holds 2 GB a file
MIN_BYTES_TO_QUANTISE = 2**22  # a smaller head runs in no time, and stays exact


def export_model(trained: Trained, folder: Path) -> DiverManifest:
    size = trained.architecture.input_size
    folder.mkdir(exist_ok=True)
    export_onnx(trained.extractor, (size, size, 3), folder / FEATURES_FILE, input_type=torch.uint8)
    for node in track(list(trained.tree.nodes()), "exporting"):
        export_onnx(trained.probabilities(node), (trained.width,), folder / head_file(node))
    manifest = DiverManifest(
        threshold=UNCALIBRATED_THRESHOLD,
        architecture=trained.architecture,
        normalisation=trained.normalisation,
        labels=trained.tree.labels,
        tree=trained.tree,
    )
    manifest.save(folder)
    return manifest


def check_head_size(width: int, hidden: tuple[int, ...]) -> None:
    if sum(a * b for a, b in zip((width, *hidden), hidden, strict=False)) > MAX_HEAD_WEIGHTS:
        raise InputError("a head would pass ONNX's 2 GB a file: lower --head-width or --size")


def quantise_model(source: Path, folder: Path, examples: Iterable[Array]) -> None:
    """Write the float model in `source` as int8, with ranges from `examples` of prepared views."""
    manifest = load_manifest(source, DiverManifest)
    folder.mkdir(exist_ok=True)
    quantise_convolutions(source / FEATURES_FILE, folder / FEATURES_FILE, examples)
    for name in track([head_file(node) for node in manifest.tree.nodes()], "quantising"):
        if (source / name).stat().st_size < MIN_BYTES_TO_QUANTISE:
            shutil.copy(source / name, folder / name)
        else:
            quantise_weights(source / name, folder / name)
    manifest.model_copy(update={"precision": "int8"}).save(folder)
