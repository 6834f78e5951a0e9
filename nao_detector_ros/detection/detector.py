"""The whole detector: a frame in, robots out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from nao_detector_ros.detection.boxes import read_verdicts, windows_around
from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.manifest import DetectorManifest, VerifierSpec, find_model
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.sampling import Sampler
from nao_detector_ros.xnor.network import PackedNetwork
from onboard_common.arrays import Array
from onboard_common.detection.boxes import nms
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame
from onboard_common.models.folder import load_manifest
from onboard_common.models.onnx_network import OnnxNetwork

MAX_OVERLAP = 0.35
MIN_SCORE_TO_REFINE = 0.02


def load_verifier(spec: VerifierSpec, folder: Path) -> Callable[[Array], Array]:
    shape = (3, spec.patch_size, spec.patch_size)
    if spec.file.endswith(".npz"):
        return PackedNetwork(folder / spec.file, shape)
    network = OnnxNetwork(folder / spec.file)
    network.expect(shape, (5,))
    return network


class Detector:
    """Runs a model folder, or a shipped model given by name, on the calling thread."""

    def __init__(self, model: str | Path = "default") -> None:
        self.folder = find_model(model)
        self.manifest = load_manifest(self.folder, DetectorManifest)
        self._proposer = load_proposer(self.manifest.proposer, self.folder)
        self._verifier = load_verifier(self.manifest.verifier, self.folder)
        # First calls set things up, which the first real frame should not wait for.
        blank = Sampler(Frame(np.zeros((16, 16, 3), np.uint8)))
        self.propose(blank, self.shrink(blank))
        boxes, scores = np.array([[0, 0, 8, 8]], np.float32), np.ones(1, np.float32)
        self.select(*self.verify(blank, boxes, scores), 0.0)

    def detect(self, frame: Frame, threshold: float | None = None) -> Detections:
        """Robots scoring at least `threshold` (by default the model's own), best first."""
        sampler = Sampler(frame)
        proposals = self.propose(sampler, self.shrink(sampler))
        return self.select(*self.verify(sampler, *proposals), threshold)

    def shrink(self, sampler: Sampler) -> Array:
        return sampler.whole(self.manifest.proposer.width, self.manifest.proposer.height)

    def propose(self, sampler: Sampler, thumbnail: Array) -> tuple[Array, Array]:
        return self._proposer(thumbnail, sampler.width, sampler.height)

    def verify(self, sampler: Sampler, boxes: Array, scores: Array) -> tuple[Array, Array]:
        """Score and tighten all proposals in one batch."""
        spec, share = self.manifest.verifier, self.manifest.proposer_share
        refined, verdicts = boxes, scores
        for done in range(spec.passes):
            if done:
                promising = verdicts >= MIN_SCORE_TO_REFINE
                boxes, scores = boxes[promising], scores[promising]
                refined, verdicts = refined[promising], verdicts[promising]
            if not len(boxes):
                return boxes, scores
            windows = windows_around(refined, spec.context)
            outputs = self._verifier(sampler.cut(windows, spec.patch_size, spec.patch_size))
            refined, verdicts = read_verdicts(outputs, windows, sampler.width, sampler.height)
        return refined + np.float32(share) * (boxes - refined), verdicts ** (
            1 - share
        ) * scores**share

    def select(self, boxes: Array, scores: Array, threshold: float | None) -> Detections:
        least = self.manifest.threshold if threshold is None else threshold
        kept, boxes = nms(boxes, scores, least, MAX_OVERLAP)
        unknown = np.full(len(kept), UNKNOWN)
        return Detections(
            boxes, scores[kept], np.full(len(kept), ROBOT), {"jersey": unknown, "fallen": unknown}
        )
