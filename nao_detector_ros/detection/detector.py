"""The whole detector: a frame in; robots, balls and goal posts out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.manifest import DetectorManifest, find_model
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.sampling import BilinearSampler, Sampler, Sampling
from nao_detector_ros.detection.verifier import (
    load_verifier,
    read_attributes,
    read_verdict,
    windows_around,
)
from onboard_common.detection.boxes import nms_rows
from onboard_common.detection.detections import Detections, Row
from onboard_common.images.frames import Frame
from onboard_common.models.folder import load_manifest

MAX_IOU = 0.35
MIN_SCORE_TO_REFINE = 0.02


def sampler_class(sampling: Sampling) -> type[Sampler]:
    if sampling == "bilinear":
        return BilinearSampler
    # Only when asked for: numba takes more memory and time to start than all the rest.
    from nao_detector_ros.detection.four_taps import FourTapSampler

    return FourTapSampler


class Detector:
    """Runs a model folder, or a shipped model given by name, on the calling thread."""

    def __init__(self, model: str | Path = "default") -> None:
        self.folder = find_model(model)
        self.manifest = manifest = load_manifest(self.folder, DetectorManifest)
        self.proposer = load_proposer(manifest.proposer, self.folder, len(manifest.labels))
        self._verifier = load_verifier(manifest.verifier, self.folder)
        self._sampler = sampler_class(manifest.sampling)
        self._thresholds = [manifest.threshold_of(label) for label in manifest.labels]
        # First calls set things up, which the first real frame should not wait for.
        blank = Frame(np.zeros((16, 16, 3), np.uint8))
        self.detect(blank)
        self._verify(self._sampler(blank), [(0, 0, 8, 8, 1.0, ROBOT)])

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

    def _verify(self, sampler: Sampler, proposals: list[Row]) -> list[Row]:
        """Score and tighten proposals in one batch. Each row gains the network's output, if any."""
        spec, share = self.manifest.verifier, self.manifest.proposer_share
        rows = [(*row, None) for row in proposals if row[5] >= spec.classes]
        # Each proposal with the latest verdict on it, and the output that this was read from.
        judged: list[tuple[Row, Row, Any]] = [
            (r, r, None) for r in proposals if r[5] < spec.classes
        ]
        width, height = sampler.width, sampler.height
        for done in range(spec.passes):
            judged = [each for each in judged if not done or each[1][4] >= MIN_SCORE_TO_REFINE]
            if not judged:
                break
            windows = windows_around([each[1] for each in judged], spec, width)
            outputs = self._verifier(sampler.cut(windows, spec.patch_size, spec.patch_size))
            judged = [
                (proposal, read_verdict(output, window, proposal[5], width, height), output)
                for (proposal, _, _), window, output in zip(
                    judged, windows, outputs.tolist(), strict=True
                )
            ]
        for (left, top, right, bottom, prior, class_id), (x0, y0, x1, y1, score), output in judged:
            x0, y0 = x0 + share * (left - x0), y0 + share * (top - y0)
            x1, y1 = x1 + share * (right - x1), y1 + share * (bottom - y1)
            rows.append((x0, y0, x1, y1, score ** (1 - share) * prior**share, class_id, output))
        return rows

    def _select(self, verified: list[Row], threshold: float | None) -> Detections:
        least = self._thresholds if threshold is None else [threshold] * len(self._thresholds)
        rows = []
        for row in nms_rows(verified, min(least), MAX_IOU):
            score, class_id, output = row[4:]
            if score >= least[class_id]:
                described = class_id == ROBOT and self.manifest.verifier.attributes
                rows.append(row[:6] + (read_attributes(output) if described else (UNKNOWN,) * 2))
        return Detections.from_rows(rows, "jersey", "fallen")
