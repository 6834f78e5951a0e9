"""The whole detector, which finds the robots, balls, goal posts and markings in one frame.

Between the stages a box is a plain tuple (`Row`), not an array. On a handful of boxes, NumPy's
calls would cost as much time as the networks of the `fast` model do.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nao_detector_ros.detection.classes import ATTRIBUTE_NAMES, BALL, ROBOT, UNKNOWN
from nao_detector_ros.detection.manifest import DetectorManifest, find_model
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.sampling import BilinearSampler, NearestSampler, Sampler, Sampling
from nao_detector_ros.detection.verifier import (
    AttributeReader,
    AttributeThresholds,
    OutputColumns,
    decode_box,
    load_verifier,
    windows_around,
)
from nao_detector_ros.markings.finder import MarkingsFinder
from nao_detector_ros.markings.found import Markings
from nao_detector_ros.markings.grid import INPUT_SIZE
from onboard_common.detection.boxes import nms_rows
from onboard_common.detection.detections import Detections, Row
from onboard_common.images.frames import Frame
from onboard_common.models.folder import load_manifest

_NO_ATTRIBUTES = (UNKNOWN,) * len(ATTRIBUTE_NAMES)

AfterStage = Callable[[str, Any], object]


def _do_nothing(stage: str, result: Any) -> None:
    pass


class Found(NamedTuple):
    """What the networks found in one frame."""

    detections: Detections
    markings: Markings | None  # None if they were not looked for


@dataclass(frozen=True)
class DetectorSettings:
    """The settings that all models share. Each model's own are in its manifest."""

    # Boxes of one class are merged above this IoU. Raising it separates robots in a huddle, and
    # reports more robots twice.
    max_iou: float = 0.35
    # A verifier with several passes drops a box that scores less. Raising it saves time.
    min_score_to_refine: float = 0.02
    attributes: AttributeThresholds = field(default_factory=AttributeThresholds)


def sampler_class(sampling: Sampling) -> type[Sampler]:
    """Return the `Sampler` that a manifest's `sampling` names."""
    if sampling == "bilinear":
        return BilinearSampler
    if sampling == "nearest":
        return NearestSampler
    # Imported only here, because numba takes more memory and start-up time than all the rest.
    from nao_detector_ros.detection.four_taps import FourTapSampler

    return FourTapSampler


class Detector:
    """Runs a model on the calling thread. `model` is a folder or the name of a shipped model.

    With `markings` false, the model's network for the field's markings is not even loaded.
    """

    def __init__(
        self,
        model: str | Path = "default",
        settings: DetectorSettings | None = None,
        markings: bool = True,
    ) -> None:
        self.folder = find_model(model)
        self.manifest = manifest = load_manifest(self.folder, DetectorManifest)
        self.proposer = load_proposer(manifest.proposer, self.folder, len(manifest.labels))
        self._settings = settings or DetectorSettings()
        self._verifier = load_verifier(manifest.verifier, self.folder)
        self._columns = OutputColumns.of(manifest.verifier)
        self._read_attributes = AttributeReader(self._columns, self._settings.attributes)
        self._sampler_class = sampler_class(manifest.sampling)
        self._thresholds = [manifest.threshold_of(label) for label in manifest.labels]
        markings_file = manifest.markings if markings else None
        self._markings = MarkingsFinder(self.folder / markings_file) if markings_file else None
        self._warm_up()

    def detect(
        self, frame: Frame, threshold: float | None = None, after_stage: AfterStage = _do_nothing
    ) -> Detections:
        """Return the frame's objects, best first, with boxes in the frame's pixels.

        `threshold` replaces the model's own threshold for every class. `after_stage` is called
        with the name and result of each stage, for timing and evaluation. `classes.py` explains
        the class ids and the columns of `data`.
        """
        return self._run(frame, threshold, after_stage, None).detections

    def find(
        self, frame: Frame, threshold: float | None = None, after_stage: AfterStage = _do_nothing
    ) -> Found:
        """Return what `detect` does, and the field's markings."""
        return self._run(frame, threshold, after_stage, self._markings)

    def _run(
        self,
        frame: Frame,
        threshold: float | None,
        after_stage: AfterStage,
        finder: MarkingsFinder | None,
    ) -> Found:
        sampler, spec = self._sampler_class(frame), self.manifest.proposer
        thumbnail = sampler.whole(spec.width, spec.height)
        after_stage("shrink", thumbnail)
        proposals = self.proposer(thumbnail, sampler.width, sampler.height)
        after_stage("propose", proposals)
        verified = self._verify(sampler, proposals)
        after_stage("verify", verified)
        detections = self._select(verified, threshold, sampler.height)
        after_stage("select", detections)
        if finder is None:
            return Found(detections, None)
        if (spec.width, spec.height) != INPUT_SIZE:
            thumbnail = sampler.whole(*INPUT_SIZE)
        boxes = zip(detections.xyxy.tolist(), detections.class_id.tolist(), strict=True)
        hiding = [box for box, class_id in boxes if class_id in (ROBOT, BALL)]
        markings = finder.find(thumbnail, frame.size).outside(hiding)
        after_stage("markings", markings)
        return Found(detections, markings)

    def _warm_up(self) -> None:
        """Run every network once, so that the first real frame does not wait for their set-up."""
        blank = Frame(np.zeros((16, 16, 3), np.uint8))
        self.find(blank)
        self._verify(self._sampler_class(blank), [(0, 0, 8, 8, 1.0, ROBOT)])

    def _verify(self, sampler: Sampler, proposals: list[Row]) -> list[Row]:
        """Score and refine the proposals, and append the verifier's raw output to each row.

        A class that the verifier does not know passes as it was proposed, with an output of None.
        """
        spec = self.manifest.verifier
        unverified = [(*row, None) for row in proposals if row[5] >= spec.classes]
        proposals = [row for row in proposals if row[5] < spec.classes]
        refined = self._run_verifier(sampler, proposals)
        for _ in range(spec.passes - 1):
            min_score = self._settings.min_score_to_refine
            kept = [index for index, row in enumerate(refined) if row[4] >= min_score]
            proposals = [proposals[index] for index in kept]
            refined = self._run_verifier(sampler, [refined[index] for index in kept])
        return unverified + list(map(self._blend, proposals, refined))

    def _run_verifier(self, sampler: Sampler, boxes: list[Row]) -> list[Row]:
        """Run the network on all boxes as one batch. Return rows of (box, score, class, output)."""
        if not boxes:
            return []
        spec, width, height = self.manifest.verifier, sampler.width, sampler.height
        windows = windows_around(boxes, spec, width)
        outputs = self._verifier(sampler.cut(windows, spec.patch_size, spec.patch_size)).tolist()
        score_columns = self._columns.scores
        return [
            (*decode_box(output, window, score_columns[box[5]], width, height), box[5], output)
            for box, window, output in zip(boxes, windows, outputs, strict=True)
        ]

    def _blend(self, proposal: Row, refined: Row) -> Row:
        """Return the weighted mean of both stages' boxes, and the geometric one of their scores."""
        share = self.manifest.proposer_share
        x_min, y_min, x_max, y_max, score, class_id, output = refined
        return (
            x_min + share * (proposal[0] - x_min),
            y_min + share * (proposal[1] - y_min),
            x_max + share * (proposal[2] - x_max),
            y_max + share * (proposal[3] - y_max),
            score ** (1 - share) * proposal[4] ** share,
            class_id,
            output,
        )

    def _select(self, verified: list[Row], threshold: float | None, height: int) -> Detections:
        """Merge overlapping boxes, apply the thresholds, and read each robot's attributes."""
        min_scores = self._thresholds if threshold is None else [threshold] * len(self._thresholds)
        rows = []
        for row in nms_rows(verified, min(min_scores), self._settings.max_iou):
            score, class_id, output = row[4:]
            if score < min_scores[class_id]:
                continue
            if class_id == ROBOT:
                rows.append(row[:6] + self._read_attributes(output, row, height))
            else:
                rows.append(row[:6] + _NO_ATTRIBUTES)
        return Detections.from_rows(rows, *ATTRIBUTE_NAMES)
