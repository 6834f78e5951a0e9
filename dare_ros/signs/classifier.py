"""A diver model of either kind: a stereo pair in, an action out."""

from pathlib import Path
from typing import Protocol

from dare_ros.signs.action import Action, Hand, Prediction
from dare_ros.signs.frame_reader import FrameReader
from dare_ros.signs.hand_reader import HandReader
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from onboard_common.images.frames import Frame
from onboard_common.models.folder import load_manifest

DEFAULT_MODEL = Path(__file__).parents[1] / "models" / "default"


def model_folder(name: str) -> Path:
    """The folder that a user's `model` names. Empty and `default` are the shipped model."""
    return DEFAULT_MODEL if name in ("", "default") else Path(name).expanduser()


class Reader(Protocol):
    def read(self, left: Frame, right: Frame | None) -> tuple[Prediction, Hand | None]:
        """What the pair shows, and the signing hand if the reader can tell."""


class Classifier:
    """Runs a model folder on the calling thread."""

    def __init__(self, folder: Path = DEFAULT_MODEL) -> None:
        self.manifest = load_manifest(folder, DiverManifest)
        kind = HandReader if self.manifest.locator else FrameReader
        self._reader: Reader = kind(folder, self.manifest)

    def classify(self, left: Frame, right: Frame | None, threshold: float | None = None) -> Action:
        prediction, hand = self._reader.read(left, right)
        label, score = prediction.label, prediction.score
        least = self.manifest.threshold if threshold is None else threshold
        probabilities = dict.fromkeys(self.manifest.labels, 0.0) | prediction.probabilities
        return Action(label, score, label != NONE and score >= least, hand, probabilities)
