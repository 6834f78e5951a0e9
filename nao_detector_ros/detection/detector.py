"""The whole detector: a frame in; robots, balls and goal posts out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.manifest import DetectorManifest, find_model
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.sampling import Sampler, sampler_class
from nao_detector_ros.detection.verifier import (
    SCORE_COLUMNS,
    boxes_in_frame,
    load_verifier,
    read_attributes,
    windows_around,
)
from onboard_common.arrays import Array
from onboard_common.detection.boxes import nms
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame
from onboard_common.models.folder import load_manifest

MAX_IOU = 0.35
MIN_SCORE_TO_REFINE = 0.02
_SCORE_COLUMNS = np.array(SCORE_COLUMNS)


class Detector:
    """Runs a model folder, or a shipped model given by name, on the calling thread."""

    def __init__(self, model: str | Path = "default") -> None:
        self.folder = find_model(model)
        self.manifest = manifest = load_manifest(self.folder, DetectorManifest)
        classes = len(manifest.labels)
        self.proposer = load_proposer(manifest.proposer, self.folder, classes)
        self._verifier = load_verifier(manifest.verifier, self.folder, classes)
        self._sampler = sampler_class(manifest.sampling)
        self._thresholds = [manifest.threshold_of(label) for label in manifest.labels]
        # First calls set things up, which the first real frame should not wait for.
        blank = Frame(np.zeros((16, 16, 3), np.uint8))
        self.detect(blank)
        box = Detections(np.array([[0, 0, 8, 8]], np.float32), np.ones(1), np.array([ROBOT]))
        self._verify(self._sampler(blank), box)

    def detect(
        self,
        frame: Frame,
        threshold: float | None = None,
        after_stage: Callable[[str, Any], object] = lambda stage, result: None,
    ) -> Detections:
        """All that scores at least `threshold` (by default its class's own), best first.

        `after_stage` is given each stage's name and result.
        """
        sampler, spec = self._sampler(frame), self.manifest.proposer
        thumbnail = sampler.whole(spec.width, spec.height)
        after_stage("shrink", thumbnail)
        proposals = self.proposer(thumbnail, sampler.width, sampler.height)
        after_stage("propose", proposals)
        verified = self._verify(sampler, proposals)
        after_stage("verify", verified)
        found = self._select(verified, threshold)
        after_stage("select", found)
        return found

    def _verify(self, sampler: Sampler, proposals: Detections) -> Detections:
        """Score and tighten all proposals in one batch. `data["outputs"]` is the network's rows."""
        spec, share = self.manifest.verifier, self.manifest.proposer_share
        boxes, scores = proposals.xyxy, proposals.score
        for done in range(spec.passes):
            if done:
                promising = scores >= MIN_SCORE_TO_REFINE
                proposals, boxes = proposals[promising], boxes[promising]
            if not len(boxes):
                return proposals
            windows = windows_around(boxes, spec, sampler.width)
            outputs = self._verifier(sampler.cut(windows, spec.patch_size, spec.patch_size))
            boxes = boxes_in_frame(outputs, windows, sampler.width, sampler.height)
            scores = _scores(outputs, proposals.class_id)
        return Detections(
            boxes + share * (proposals.xyxy - boxes),
            scores ** (1 - share) * proposals.score**share,
            proposals.class_id,
            {"outputs": outputs},
        )

    def _select(self, found: Detections, threshold: float | None) -> Detections:
        least = self._thresholds if threshold is None else [threshold] * len(self._thresholds)
        best, boxes = nms(found.xyxy, found.score, min(least), MAX_IOU, class_id=found.class_id)
        scores, classes = found.score.tolist(), found.class_id.tolist()
        rows = []
        for index, box in zip(best.tolist(), boxes.tolist(), strict=True):
            if scores[index] >= least[classes[index]]:
                attributes = UNKNOWN, UNKNOWN
                if classes[index] == ROBOT and self.manifest.verifier.attributes:
                    attributes = read_attributes(found.data["outputs"][index].tolist())
                rows.append((*box, scores[index], classes[index], *attributes))
        table = np.array(rows, np.float32).reshape(-1, 8)
        class_id, jersey, fallen = table[:, 5:].T.astype(np.intp)
        return Detections(table[:, :4], table[:, 4], class_id, {"jersey": jersey, "fallen": fallen})


def _scores(outputs: Array, class_id: Array) -> Array:
    logits = outputs[np.arange(len(outputs)), _SCORE_COLUMNS[class_id]]
    return np.asarray(np.tanh(logits / 2) / 2 + 0.5)  # the sigmoid, which cannot overflow so
