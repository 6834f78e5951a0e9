"""The bi-channel CNN and its tree: a stereo pair in, a label out."""

from dataclasses import dataclass
from pathlib import Path

from dare_ros.manifest import FEATURES_FILE, DiverManifest, head_file
from dare_ros.tree import NONE, Tree
from dare_ros.views import prepare_views
from onboard_common.arrays import Array
from onboard_common.frames import Frame
from onboard_common.inference import OnnxNetwork
from onboard_common.model_folder import load_manifest

DEFAULT_MODEL = Path(__file__).parent / "models" / "default"


@dataclass(frozen=True)
class Hand:
    """The signing hand, or both hands of a two-handed sign."""

    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels of the left image
    disparity: float | None  # left x minus right x; None if the right view gave no match


@dataclass(frozen=True)
class Action:
    label: str
    score: float  # the product of the probabilities down the tree
    accepted: bool
    hand: Hand | None = None

    def __str__(self) -> str:
        return f"{self.label} {self.score:.2f}{'' if self.accepted else ' (not accepted)'}"


class Classifier:
    """Runs a model folder on the calling thread."""

    def __init__(self, folder: Path) -> None:
        self.manifest = load_manifest(folder, DiverManifest)
        architecture = self.manifest.architecture
        self._features = OnnxNetwork(folder / FEATURES_FILE)
        self._features.expect((architecture.input_size, architecture.input_size, 3))
        width = architecture.views * self._features.output_shape[0]
        self.heads = {}
        for node in self.manifest.tree.nodes():
            self.heads[node.name] = OnnxNetwork(folder / head_file(node))
            self.heads[node.name].expect((width,), (len(node.children),))

    def features(self, left: Frame, right: Frame | None) -> Array:
        """Both views run as one batch, and their features are joined."""
        architecture = self.manifest.architecture
        views = prepare_views(left, right, architecture.views, architecture.input_size)
        return self._features(views).reshape(1, -1)

    def classify(self, left: Frame, right: Frame | None, threshold: float | None = None) -> Action:
        """Only the heads on the chosen path run."""
        features = self.features(left, right)
        choice: Tree | str = self.manifest.tree
        score = 1.0
        while isinstance(choice, Tree):
            probabilities = self.heads[choice.name](features)[0]
            score *= float(probabilities.max())
            choice = choice.children[int(probabilities.argmax())]
        least = self.manifest.threshold if threshold is None else threshold
        return Action(choice, score, choice != NONE and score >= least)
