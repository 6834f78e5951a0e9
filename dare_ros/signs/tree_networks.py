"""Run a model's feature network and the classifiers of its tree in ONNX Runtime."""

from pathlib import Path

import numpy as np

from dare_ros.signs.action import Prediction
from dare_ros.signs.manifest import FEATURES_FILE, DiverManifest, head_file
from onboard_common.arrays import Array
from onboard_common.models.onnx_network import OnnxNetwork


class TreeNetworks:
    """Holds `features`, the CNN, and `heads`, the classifier of each node by the node's name."""

    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        architecture = manifest.architecture
        self._tree = manifest.tree
        self.features = OnnxNetwork(folder / FEATURES_FILE)
        self.features.expect((architecture.input_size, architecture.input_size, 3))
        self._width = architecture.views * self.features.output_shape[0]
        self.heads = {}
        for node in manifest.tree.nodes():
            self.heads[node.name] = OnnxNetwork(folder / head_file(node))
            self.heads[node.name].expect((self._width,), (len(node.children),))

    def predict(self, *views: Array) -> Prediction:
        """Pass the features of the views, each of shape (1, N), down the tree.

        If a model of two views is given one, that view is used for both.
        """
        repeats = self._width // sum(each.size for each in views)
        features = np.concatenate(views * repeats, axis=1)
        label, probabilities = self._tree.descend(
            lambda node: self.heads[node.name](features)[0].tolist()
        )
        return Prediction(label, probabilities[label], probabilities)
