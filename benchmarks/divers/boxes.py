"""Score the boxes of divers, heads and hands, and the poses, on real frames."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dare_ros.divers.detector import CLASSES, DIVER, HAND, RAISED, DiverDetector
from dare_ros.divers.findings import InView
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import load_model
from dare_ros.signs.tree import POSES
from dare_ros.training.divers.data_sources import source_of
from dare_ros.training.divers.real_frames import read_frames
from dare_ros.training.divers.scoring import curves
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import read_image
from onboard_common.training.box_labels import read_box_labels
from onboard_common.training.detection.labels import LabelledFrame, as_objects, true_boxes


def _in_other_waters(data: Path, prefix: str) -> list[LabelledFrame]:
    images = read_box_labels(
        data / "divers" / "other_waters", "val", {name: [name] for name in CLASSES[:RAISED]}
    )
    return [LabelledFrame.of(each, CLASSES) for each in images if each.path.name.startswith(prefix)]


def _in_air(data: Path) -> list[LabelledFrame]:
    folder, frames = data / "hands_in_air", []
    for name, rows in json.loads((folder / "hand_boxes.json").read_bytes()).items():
        centres, sides = np.hsplit(np.reshape(rows, (-1, 4)), 2)
        boxes = np.hstack([centres - sides / 2, centres + sides / 2])
        frames.append(LabelledFrame(folder / name, as_objects(boxes, HAND)))
    return frames


def validation_sets(data: Path) -> dict[str, list[LabelledFrame]]:
    """Return the labelled real frames that no model trained on, by the name of their set."""
    return {
        "Lake": _in_other_waters(data, "lake"),
        "Pool": _in_other_waters(data, "pool"),
        "In air": _in_air(data),
        "val": read_frames(data / "divers", "val"),
    }


def box_rows(folder: Path, sets: dict[str, list[LabelledFrame]]) -> Iterator[list[object]]:
    """Yield the set, the class, its boxes, its AP, and precision and recall at the threshold."""
    model = load_model(folder)
    record = model.manifest.detector
    assert record
    detector = DiverDetector(model.detector_file, record)
    for name, frames in sets.items():
        for class_id, curve in curves(detector, frames).items():
            threshold = record.threshold if class_id == DIVER else record.hand_threshold
            figures = (f"{each:.3f}" for each in (curve.average_precision, *curve.at(threshold)))
            if curve.objects:
                yield [name, CLASSES[class_id], curve.objects, *figures]


def _kind_of(frame: LabelledFrame) -> str:
    source = source_of(frame.path)
    if not len(true_boxes(frame.objects, DIVER)):
        return "No diver"
    if source.is_from_behind:
        return "SCUBANet, swimming away"
    return "SCUBANet, before the camera" if source.has_parts else "SUIM, divers"


def pose_rows(model: Classifier, data: Path) -> Iterator[list[object]]:
    """Yield each kind of `val` frame, its count, and how often each pose or a sign was accepted."""
    counts: dict[str, Counter[str]] = {}
    for frame in read_frames(data, "val"):
        action = model.classify(read_image(frame.path), None)
        answer = action.label if action.label in POSES else "sign"
        counts.setdefault(_kind_of(frame), Counter()).update(
            ["frames", *[answer] * action.accepted]
        )
    for kind, own in sorted(counts.items()):
        yield [kind, *(own[each] for each in ("frames", *POSES, "sign"))]


def labelled_pose_rows(model: Classifier, data: Path, labels: Path) -> Iterator[list[object]]:
    """Yield each true pose, its divers, how many were found, and how many were given each pose.

    A line of `labels` is {"image": a path below `data`, "box": [x0, y0, x1, y1], "pose": a label}.
    """
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for line in map(json.loads, labels.read_text("utf-8").splitlines()):
        frame, own = read_image(data / line["image"]), counts[line["pose"]]
        own["divers"] += 1
        for diver in model.find(frame).divers:
            iou = box_iou(np.array([diver.box]), np.array([line["box"]])).item()
            if iou >= 0.5 and diver.score >= model.diver_threshold:
                action = model.read(frame, None, InView([diver]))
                own.update(["found", *[action.label] * action.accepted])
                break
    for pose, own in sorted(counts.items()):
        yield [pose, *(own[each] for each in ("divers", "found", *POSES))]
