"""A model folder's feature network and the heads of its tree, in ONNX Runtime."""

from pathlib import Path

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
        self.heads = {}
        for node in manifest.tree.nodes():
            self.heads[node.name] = OnnxNetwork(folder / head_file(node))
            self.heads[node.name].expect((width,), (len(node.children),))

    def predict(self, features: Array) -> Prediction:
        """From the joined features of all views, (1, width)."""
        label, probabilities = self._tree.descend(
            lambda node: self.heads[node.name](features)[0].tolist()
        )
        return Prediction(label, probabilities[label], probabilities)
