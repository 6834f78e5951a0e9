"""Write a detector's ONNX file, and read its weights back to train them further."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import onnx
import torch
from onnx import compose, helper, utils

from dare_ros.divers.detector import ATTRIBUTES, BOX_CHANNELS, DetectorRecord
from dare_ros.signs.manifest import DETECTOR_FILE
from dare_ros.signs.models import load_model
from dare_ros.training.divers import backbone
from dare_ros.training.divers.bank import FEATURES, SMALL_GRID
from dare_ros.training.divers.ensemble import Ensemble
from dare_ros.training.divers.network import FastNetwork
from onboard_common.arrays import Array
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions
from onboard_common.training.warm_start import load_exported_weights

PICTURES = "input"  # the name of a detector's input
FrozenFiles = Mapping[str, Path]  # the ONNX file that computes each input of the ensemble


def export_default(ensemble: Ensemble, frozen: FrozenFiles, path: Path) -> None:
    """Write the two frozen networks and the ensemble as one network, from pictures to grids."""
    small_grid = {SMALL_GRID: (BOX_CHANNELS + ATTRIBUTES, 8, 12)}
    export_onnx(ensemble, (2, 3, backbone.CHANNELS), path, any_size=True, more_inputs=small_grid)
    model = onnx.load(path)
    last = model.graph
    for node in last.node:
        node.input[:] = [FEATURES if name == PICTURES else name for name in node.input]
    last.input[0].name = FEATURES

    nodes, weights = [], list(last.initializer)
    for name, file in frozen.items():
        part = compose.add_prefix_graph(onnx.load(file).graph, f"{name}/")
        nodes.append(helper.make_node("Identity", [PICTURES], [part.input[0].name]))
        nodes += part.node
        nodes.append(helper.make_node("Identity", [part.output[0].name], [name]))
        weights += part.initializer
    pictures = helper.make_tensor_value_info(
        PICTURES, onnx.TensorProto.UINT8, ["batch", "rows", "columns", 3]
    )
    nodes += last.node
    whole = helper.make_graph(nodes, "detector", [pictures], last.output, weights, None, last.input)
    model.graph.CopyFrom(whole)
    onnx.save(model, path)


def export_fast(network: FastNetwork, pictures: Iterable[Array], path: Path) -> None:
    """Write the network in int8, with the ranges that its activations have on `pictures`."""
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / DETECTOR_FILE
        export_onnx(network, (64, 64, 3), exact, input_type=torch.uint8, any_size=True)
        batches = (picture[None] for picture in pictures)
        quantise_convolutions(exact, path, batches, network.output_nodes)


def stored_network(path: Path, work: Path) -> tuple[Ensemble | FastNetwork, FrozenFiles]:
    """Return the trainable part of a detector, and its frozen parts as files in `work`."""
    model = onnx.load(path)
    if not any(SMALL_GRID in node.output for node in model.graph.node):
        load_exported_weights(network := FastNetwork(), path)
        return network.eval(), {}
    parts = utils.Extractor(model)
    frozen = {name: work / f"{name}.onnx" for name in Ensemble.inputs}
    for name, file in frozen.items():
        onnx.save(parts.extract_model([PICTURES], [name]), file)
    trainable = parts.extract_model([*Ensemble.inputs], [model.graph.output[0].name])
    onnx.save(trainable, work / DETECTOR_FILE)
    load_exported_weights(ensemble := Ensemble(), work / DETECTOR_FILE)
    return ensemble.eval(), frozen


def copy_detector(source: Path, folder: Path) -> DetectorRecord:
    """Copy the detector of the model folder `source`, which has one, and return its record."""
    model = load_model(source)
    assert model.manifest.detector
    shutil.copyfile(model.detector_file, folder / DETECTOR_FILE)
    return model.manifest.detector
