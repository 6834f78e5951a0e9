"""A model folder's feature network and the heads of its tree, in ONNX Runtime."""

from pathlib import Path

import numpy as np

from dare_ros.signs.action import Prediction
from dare_ros.signs.manifest import FEATURES_FILE, DiverManifest, head_file
from onboard_common.arrays import Array
from onboard_common.models.onnx_network import OnnxNetwork


class TreeNetworks:
    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        self._tree, architecture = manifest.tree, manifest.architecture
        self.features = OnnxNetwork(folder / FEATURES_FILE)
        self.features.expect((architecture.input_size, architecture.input_size, 3))
        width = architecture.views * self.features.output_shape[0]
        self._width, self.heads = width, {}
        for node in manifest.tree.nodes():
            self.heads[node.name] = OnnxNetwork(folder / head_file(node))
            self.heads[node.name].expect((width,), (len(node.children),))

    def predict(self, *views: Array) -> Prediction:
        """From the views' features, each (1, N). Those of a single view stand for all."""
        features = np.concatenate(views * (self._width // sum(each.size for each in views)), 1)
        label, probabilities = self._tree.descend(
            lambda node: self.heads[node.name](features)[0].tolist()
        )
        return Prediction(label, probabilities[label], probabilities)
