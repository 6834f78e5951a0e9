"""A detector's ONNX file: writing it, and reading its weights back to train them further."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from onnx import compose, helper, utils

from dare_ros.divers.detector import DetectorRecord
from dare_ros.signs.manifest import DETECTOR_FILE
from dare_ros.signs.models import load_model
from dare_ros.training.divers import backbone
from dare_ros.training.divers.network import DefaultHead, FastNetwork, Network
from onboard_common.arrays import Array
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions
from onboard_common.training.warm_start import load_exported_weights

FEATURES = "features"  # the tensor that joins the backbone to the head
BACKBONE_PREFIX = "backbone/"


def export_default(head: DefaultHead, backbone_file: Path, path: Path) -> None:
    """Write the backbone and the head as one network, from pictures to grids."""
    side = 2 * backbone.TOKEN_PIXELS
    more = {FEATURES: (backbone.CHANNELS, 2, 2)}
    export_onnx(head, (side, side, 3), path, False, torch.uint8, any_size=True, more_inputs=more)
    model = onnx.load(path)
    first = compose.add_prefix_graph(
        onnx.load(backbone_file).graph, BACKBONE_PREFIX, rename_value_infos=True
    )
    pictures, features = model.graph.input
    nodes = [
        helper.make_node("Identity", [pictures.name], [first.input[0].name]),
        *first.node,
        helper.make_node("Identity", [first.output[0].name], [FEATURES]),
        *model.graph.node,
    ]
    weights = [*first.initializer, *model.graph.initializer]
    model.graph.CopyFrom(
        helper.make_graph(
            nodes, "detector", [pictures], model.graph.output, weights, value_info=[features]
        )
    )
    onnx.save(model, path)


def export_fast(network: FastNetwork, pictures: Iterable[Array], path: Path) -> None:
    """Write the network in int8, with the ranges that its activations have on `pictures`."""
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / DETECTOR_FILE
        export_onnx(network, (64, 64, 3), exact, input_type=torch.uint8, any_size=True)
        batches = (picture[None] for picture in pictures)
        quantise_convolutions(exact, path, batches, network.output_nodes)


def stored_network(path: Path, backbone_file: Path) -> Network:
    """Return the trainable part of a detector. Its backbone, if any, goes to `backbone_file`."""
    model = onnx.load(path)
    if not any(FEATURES in node.output for node in model.graph.node):
        load_exported_weights(network := FastNetwork(), path)
        return network.eval()
    parts, pictures = utils.Extractor(model), model.graph.input[0].name
    onnx.save(parts.extract_model([pictures], [FEATURES]), backbone_file)
    with tempfile.TemporaryDirectory() as scratch:
        head_file = Path(scratch) / DETECTOR_FILE
        onnx.save(
            parts.extract_model([pictures, FEATURES], [model.graph.output[0].name]), head_file
        )
        load_exported_weights(head := DefaultHead(), head_file)
    return head.eval()


def copy_detector(source: Path, folder: Path) -> DetectorRecord:
    """Copy the detector of the model folder `source`, which has one, and return its record."""
    model = load_model(source)
    assert model.manifest.detector
    shutil.copyfile(model.detector_file, folder / DETECTOR_FILE)
    return model.manifest.detector
