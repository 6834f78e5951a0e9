"""Divers, heads, hands and poses on real frames."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dare_ros.divers.detector import CLASSES, DIVER, HAND, HEAD, DiverDetector
from dare_ros.divers.in_view import InView
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DETECTOR_FILE
from dare_ros.signs.tree import POSES
from dare_ros.training.divers.export import run_detector
from dare_ros.training.divers.real_frames import has_parts, read_frames
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import read_image
from onboard_common.training.detection.labels import true_boxes
from onboard_common.training.detection.precision_recall import Curve


def box_rows(folder: Path, data: Path) -> Iterator[list[object]]:
    """The class, its IoU, and its objects, AP, precision and recall on the val split."""
    record, frames = Classifier(folder).manifest.detector, read_frames(data, "val")
    assert record
    results = run_detector(DiverDetector(folder / DETECTOR_FILE, record.pixels), frames)
    with_parts = [
        each for each, frame in zip(results, frames, strict=True) if has_parts(frame.path)
    ]
    for class_id, iou in ((DIVER, 0.5), (HEAD, 0.5), (HAND, 0.3)):
        curve = Curve.of(results if class_id == DIVER else with_parts, class_id, iou)
        least = record.threshold if class_id == DIVER else record.hand_threshold
        measures = (curve.average_precision, *curve.at(least))
        yield [CLASSES[class_id], iou, curve.objects, *(f"{each:.3f}" for each in measures)]


def pose_rows(model: Classifier, data: Path) -> Iterator[list[object]]:
    """For each kind of val frame: how many, and how many were accepted as each pose or a sign."""
    counts: dict[str, Counter[str]] = {}
    for frame in read_frames(data, "val"):
        kind = "SCUBANet, before the camera" if has_parts(frame.path) else "SUIM, divers"
        kind = "SCUBANet, swimming away" if "following" in frame.path.name else kind
        kind = kind if len(true_boxes(frame.objects, DIVER)) else "No diver"
        action = model.classify(read_image(frame.path), None)
        answer = action.label if action.label in POSES else "sign"
        counts.setdefault(kind, Counter()).update(["frames", *[answer] * action.accepted])
    for kind, own in sorted(counts.items()):
        yield [kind, *(own[each] for each in ("frames", *POSES, "sign"))]


def labelled_pose_rows(model: Classifier, data: Path, labels: Path) -> Iterator[list[object]]:
    """For each true pose: its divers, how many were found, and how many were given each pose.

    A line of `labels` is {"image": a path below `data`, "box": [x0, y0, x1, y1], "pose": a label}.
    """
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for line in map(json.loads, labels.read_text("utf-8").splitlines()):
        frame, own = read_image(data / line["image"]), counts[line["pose"]]
        own["divers"] += 1
        for diver in model.find(frame).divers:
            iou = box_iou(np.array([diver.box]), np.array([line["box"]])).item()
            if iou >= 0.5 and diver.score >= model.diver_threshold:
                action = model.classify(frame, None, view=InView([diver]))
                own.update(["found", *[action.label] * action.accepted])
                break
    for pose, own in sorted(counts.items()):
        yield [pose, *(own[each] for each in ("divers", "found", *POSES))]
