"""Score the NAO models on degraded copies of real frames, and score their jerseys and postures.

    python -m benchmarks.nao_accuracy DATA [--model NAME ...] [--attributes LABELS.jsonl]

DATA is a YOLO or COCO export. LABELS.jsonl is a corrected output of `nao-detector detect --jsonl`.
Each line is {"image", "robots": [{"box", "jersey", "fallen"}]}, where the image's path is relative
to DATA. A null jersey says that none is in view. A key that is left out is not scored.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import shipped_names
from nao_detector_ros.observer import Observer
from nao_detector_ros.training.data.datasets import load_frames
from nao_detector_ros.training.evaluation.scoring import LOWEST_SCORE, ROBOT_IOU
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame, read_image
from onboard_common.tables import markdown_table
from onboard_common.training.detection.precision_recall import Curve

Example = tuple[Array, Detections]  # a BGR picture, and its objects in pixels
Degradation = Callable[[Array, Detections, np.random.Generator], Example]
OUTCOMES = ("right", "unknown", "wrong", "not found")
SAME_ROBOT_IOU = 0.3  # from this overlap, a detection is the labelled robot


def _as_jpeg(picture: Array) -> Array:
    """Return the picture as it is after a camera's JPEG compression."""
    _, data = cv2.imencode(
        ".jpg", picture.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 70]
    )
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def darkened(picture: Array, truth: Detections, random: np.random.Generator) -> Example:
    """Make the picture dim, warm and noisy."""
    return _as_jpeg(picture * [0.3, 0.35, 0.45] + random.normal(0, 6, picture.shape)), truth


def sunlit(picture: Array, truth: Detections, random: np.random.Generator) -> Example:
    """Lay slanting bands of hard sun and shade over the picture."""
    rows, columns = np.indices(picture.shape[:2])
    bands = np.sin((columns * random.uniform(-1, 1) + rows * 1.5) / 60 + random.uniform(0, 6)) > 0
    sun = cv2.GaussianBlur(bands.astype(np.float32), (0, 0), 4)[..., None]
    return _as_jpeg(picture * (0.45 + 1.5 * sun) + 25), truth


def halved(picture: Array, truth: Detections, random: np.random.Generator) -> Example:
    """Put the picture at half its size beside its mirror image, above bare carpet."""
    small = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    both, left = np.hstack([small, small[:, ::-1]]), truth.xyxy / 2
    right = left[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [both.shape[1], 0] * 2
    carpet = np.full_like(both, np.median(small[-20:], (0, 1)))
    objects = Detections.concatenate([replace(truth, xyxy=boxes) for boxes in (left, right)])
    return np.vstack([both, carpet]), objects


DEGRADATIONS: dict[str, Degradation] = {
    "darkened, with noise": darkened,
    "in bands of sun and shade": sunlit,
    "smeared over 17 pixels": lambda picture, truth, _: (cv2.blur(picture, (17, 3)), truth),
    "at half the size": halved,
}


def degraded_aps(data: Path, detectors: Sequence[Callable[[Frame], Detections]]) -> list[list[str]]:
    """Return a row for each degradation: its name, and each detector's AP for robots."""
    frames = [each for each in load_frames(data, "val") if len(each.objects.of_class(ROBOT))]
    rows = []
    for name, degrade in DEGRADATIONS.items():
        random, found, truths = np.random.default_rng(0), [], []
        for frame in frames:
            image = read_image(frame.path)
            truth = replace(frame.objects, xyxy=frame.objects.xyxy * (image.size * 2))
            picture, truth = degrade(image.bgr(), truth, random)
            found.append([detect(Frame(picture)) for detect in detectors])
            truths.append(truth)
        curves = (
            Curve.of(zip(own, truths, strict=True), ROBOT, ROBOT_IOU)
            for own in zip(*found, strict=True)
        )
        rows.append([name, *(f"{curve.average_precision:.2f}" for curve in curves)])
    return rows


def attribute_rows(data: Path, labels: Path, detector: Detector) -> list[list[object]]:
    """Return a row each for fallen robots, jerseys and upright robots: the counts of OUTCOMES."""
    observer = Observer(detector)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for line in map(json.loads, labels.read_text("utf-8").splitlines()):
        found = observer.observe(read_image(data / line["image"]), None, None, None).robots
        boxes = np.reshape([each.box for each in found], (-1, 4))
        for robot in line["robots"]:
            overlaps = box_iou(np.array([robot["box"]]), boxes)[0]
            for key in robot.keys() & {"jersey", "fallen"}:
                if overlaps.max(initial=0) < SAME_ROBOT_IOU:
                    outcome = "not found"
                elif (told := getattr(found[overlaps.argmax()], key)) == robot[key]:
                    outcome = "right"
                else:
                    outcome = "unknown" if told is None else "wrong"
                counts["upright" if robot[key] is False else key][outcome] += 1
    return [[kind, *(own[each] for each in OUTCOMES)] for kind, own in sorted(counts.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help="repeatable; else all shipped models")
    parser.add_argument("--attributes", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    models = {name: Detector(name) for name in options.model or shipped_names()}
    detectors = [partial(each.detect, threshold=LOWEST_SCORE) for each in models.values()]
    print(markdown_table(["AP at IoU 0.5", *models], degraded_aps(options.data, detectors)))
    if options.attributes:
        rows = [
            [name, *row]
            for name, detector in models.items()
            if detector.manifest.verifier.attributes
            for row in attribute_rows(options.data, options.attributes, detector)
        ]
        print("\n" + markdown_table(["Model", "Robots", *OUTCOMES], rows))


if __name__ == "__main__":
    main()
