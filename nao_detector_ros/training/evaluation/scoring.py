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

LOWEST_SCORE = 0.01
ROBOT_IOU = 0.5
SMALL_OBJECT_IOU = 0.3  # for balls and goal posts, whose boxes are a few pixels wide


@dataclass(frozen=True)
class FrameResult:
    """Boxes are in the frame's pixels."""

    path: Path
    truth: Detections
    proposals: Detections
    found: Detections


def run_detector(detector: Detector, frames: list[LabelledFrame]) -> list[FrameResult]:
    results = []
    stages: dict[str, Any] = {}
    for frame in track(frames, "detecting"):
        image = read_image(frame.path)
        found = detector.detect(image, LOWEST_SCORE, stages.__setitem__)
        truth = replace(frame.objects, xyxy=frame.objects.xyxy * (image.size * 2))
        results.append(
            FrameResult(frame.path, truth, Detections.from_rows(stages["propose"]), found)
        )
    return results


def curve_of(results: list[FrameResult], class_id: int, robot_iou: float = ROBOT_IOU) -> Curve:
    iou = robot_iou if class_id == ROBOT else SMALL_OBJECT_IOU
    return Curve.of(((each.found, each.truth) for each in results), class_id, iou)


def summarise(
    results: list[FrameResult], thresholds: Sequence[float], iou: float = ROBOT_IOU
) -> dict[str, float]:
    """Figures for robots, and for each further class that has a threshold and is labelled."""
    curve = curve_of(results, ROBOT, iou)
    precision, recall = curve.at(thresholds[ROBOT])
    tables = (
        box_iou(true_boxes(r.truth, ROBOT), r.proposals.of_class(ROBOT).xyxy) for r in results
    )
    best = np.concatenate([table.max(1, initial=0) for table in tables])
    figures = {
        "frames": len(results),
        "robots": curve.objects,
        "iou": iou,
        "threshold": thresholds[ROBOT],
        "ap": curve.average_precision,
        "precision": precision,
        "recall": recall,
        "proposal_recall": float((best >= iou).sum() / max(len(best), 1)),
        "proposals_a_frame": sum(len(result.proposals) for result in results) / len(results),
    }
    for class_id in range(ROBOT + 1, len(thresholds)):
        name, curve = CLASS_NAMES[class_id], curve_of(results, class_id)
        if curve.objects:
            figures |= {f"{name}s": curve.objects, f"{name}_ap": curve.average_precision}
            figures[f"{name}_precision"], figures[f"{name}_recall"] = curve.at(thresholds[class_id])
    return {name: round(value, 3) for name, value in figures.items()}
