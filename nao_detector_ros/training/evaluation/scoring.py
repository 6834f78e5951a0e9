"""Average precision, precision and recall of a detector on labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nao_detector_ros.detection.classes import CLASS_NAMES, ROBOT
from nao_detector_ros.detection.detector import Detector
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.detection.precision_recall import Curve

LOWEST_SCORE = 0.01  # the threshold at which a precision-recall curve is traced
ROBOT_IOU = 0.5  # the overlap that counts as a hit on a robot
SMALL_OBJECT_IOU = 0.3  # the same for all other classes, whose boxes may be a few pixels wide


@dataclass(frozen=True)
class FrameResult:
    """One frame's labels, and what each stage of a detector found. Boxes are in its pixels."""

    path: Path
    truth: Detections
    proposals: Detections
    found: Detections


def run_detector(detector: Detector, frames: list[LabelledFrame]) -> list[FrameResult]:
    """Run the detector on each frame, keeping every box that reaches LOWEST_SCORE."""
    results = []
    stages: dict[str, Any] = {}
    for frame in track(frames, "detecting"):
        image = read_image(frame.path)
        found = detector.detect(image, LOWEST_SCORE, after_stage=stages.__setitem__)
        truth = replace(frame.objects, xyxy=frame.objects.xyxy * (image.size * 2))
        proposals = Detections.from_rows(stages["propose"])
        results.append(FrameResult(frame.path, truth, proposals, found))
    return results


def curve_of(results: list[FrameResult], class_id: int, robot_iou: float = ROBOT_IOU) -> Curve:
    """Return one class's precision-recall curve over all the frames."""
    iou = robot_iou if class_id == ROBOT else SMALL_OBJECT_IOU
    return Curve.of(((each.found, each.truth) for each in results), class_id, iou)


def summarise(
    results: list[FrameResult],
    thresholds: Sequence[float],
    iou: float = ROBOT_IOU,
    labels: Sequence[str] = CLASS_NAMES,
) -> dict[str, float]:
    """Return the figures that `nao-detector evaluate` prints, by name.

    `thresholds` and `labels` go by class id. A class other than the robot is scored if it has a
    threshold and is labelled, and its figures begin with its name.
    """
    curve = curve_of(results, ROBOT, iou)
    precision, recall = curve.at(thresholds[ROBOT])
    figures = {
        "frames": len(results),
        "robots": curve.objects,
        "iou": iou,
        "threshold": thresholds[ROBOT],
        "ap": curve.average_precision,
        "precision": precision,
        "recall": recall,
        "proposal_recall": _proposal_recall(results, iou),
        "proposals_a_frame": sum(len(result.proposals) for result in results) / len(results),
    }
    for class_id in range(ROBOT + 1, len(thresholds)):
        name, curve = labels[class_id], curve_of(results, class_id)
        if curve.objects:
            figures |= {f"{name}s": curve.objects, f"{name}_ap": curve.average_precision}
            figures[f"{name}_precision"], figures[f"{name}_recall"] = curve.at(thresholds[class_id])
    return {name: round(value, 3) for name, value in figures.items()}


def _proposal_recall(results: list[FrameResult], iou: float) -> float:
    """Return the share of the robots that some proposal overlaps by `iou`."""
    tables = (
        box_iou(true_boxes(result.truth, ROBOT), result.proposals.of_class(ROBOT).xyxy)
        for result in results
    )
    best = np.concatenate([table.max(1, initial=0) for table in tables])
    return float((best >= iou).sum() / max(len(best), 1))
