"""Compare the accuracy of the shipped NAO models with that of two other teams' detectors.

DATA is a YOLO export with a `val` split, and with the folders `val_hard` and `val_loose` beside it.
The other teams' networks are not in this repository. Any that is not given is left out.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from scipy.special import expit

from benchmarks.nao_accuracy import degraded_aps
from benchmarks.tables import print_table
from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.data.datasets import load_frames
from nao_detector_ros.training.evaluation.scoring import LOWEST_SCORE
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame, read_image
from onboard_common.training.detection.precision_recall import Curve

SHIPPED_MODELS = ("default", "fast", "scanlines")
# Each set, and the overlap at which a box counts as right. The boxes of `val_loose` are rough.
IOU_BY_SET = {"val": 0.5, "val_hard": 0.5, "val_loose": 0.3}


@dataclass(frozen=True)
class Contestant:
    """A detector, and the lowest score at which its makers count a robot."""

    detect: Callable[[Frame, float], Detections]  # takes a frame and the lowest score to return
    threshold: float


class PeerNetwork:
    """Another team's ONNX network, which runs on one thread as ours do."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(path), options)
        self._input_name = self._session.get_inputs()[0].name

    def run(self, batch: Array) -> Array:
        return np.asarray(self._session.run(None, {self._input_name: batch})[0])


class HulksYolo(PeerNetwork):
    """HULKs' YOLOv8n with a MobileNet backbone."""

    INPUT_SIZE = (224, 160)
    ROBOT_COLUMN = 5  # after the box's four values, and the ball's score
    THRESHOLD = 0.5
    NMS_IOU = 0.45

    def detect(self, frame: Frame, min_score: float) -> Detections:
        batch = cv2.dnn.blobFromImage(frame.bgr(), 1 / 255, self.INPUT_SIZE, swapRB=True)
        rows = self.run(batch)[0].T
        rows = rows[rows[:, self.ROBOT_COLUMN] >= min_score]
        centres, sizes = rows[:, :2] / self.INPUT_SIZE, rows[:, 2:4] / self.INPUT_SIZE
        return _to_robots(centres, sizes, rows[:, self.ROBOT_COLUMN], frame, self.NMS_IOU)


class JetNet(PeerNetwork):
    """B-Human's JET-Net, without the field-boundary filter of their own pipeline."""

    INPUT_SIZE = (80, 60)
    GRID = (10, 8)  # columns and rows
    ANCHORS = np.array([[5, 10], [10, 20], [20, 40], [30, 60]])  # the largest boxes, in cells
    CLIPPED_SHARE = 0.02  # of the pixels, at each end of the brightness range
    THRESHOLD = 0.6
    NMS_IOU = 0.3

    def detect(self, frame: Frame, min_score: float) -> Detections:
        logits = self.run(self._normalise(frame)[None, :, :, None])
        cells = expit(logits).reshape(*self.GRID[::-1], len(self.ANCHORS), -1)
        row, column, anchor = np.nonzero(cells[..., 4] >= min_score)
        found = cells[row, column, anchor]
        centres = (np.column_stack([column, row]) + found[:, :2]) / self.GRID
        sizes = found[:, 2:4] * self.ANCHORS[anchor] / self.GRID
        return _to_robots(centres, sizes, found[:, 4], frame, self.NMS_IOU)

    def _normalise(self, frame: Frame) -> Array:
        """Return the frame as a small grey picture, with its contrast stretched to 0 to 255."""
        grey = cv2.cvtColor(frame.bgr(), cv2.COLOR_BGR2GRAY)
        small = cv2.resize(grey, self.INPUT_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        clipped = round(self.CLIPPED_SHARE * small.size)
        ranks = [clipped, small.size - 1 - clipped]
        dark, bright = np.partition(small.ravel(), ranks)[ranks].tolist()
        return np.asarray(((small - dark) * (255 / max(bright - dark, 1))).clip(0, 255))


def _to_robots(
    centres: Array, sizes: Array, scores: Array, frame: Frame, nms_iou: float
) -> Detections:
    """Turn (N, 2) centres and sizes, in shares of the frame, into boxes after suppression."""
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1) * (frame.size * 2)
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, nms_iou)
    return Detections.from_rows([(*boxes[index], scores[index], ROBOT) for index in kept])


def load_set(data: Path, name: str) -> list[tuple[Frame, Detections]]:
    """Return each frame of a validation set, with its labelled boxes in pixels."""
    examples = []
    for labelled in load_frames(data if name == "val" else data / name, "val"):
        frame = read_image(labelled.path)
        boxes = labelled.objects.xyxy * (frame.size * 2)
        examples.append((frame, replace(labelled.objects, xyxy=boxes)))
    return examples


def accuracy_rows(data: Path, contestants: list[Contestant]) -> Iterator[list[str]]:
    """Yield two rows for each set: the AP, and the precision and recall at each threshold."""
    for name, iou in IOU_BY_SET.items():
        examples = load_set(data, name)
        aps, at_thresholds = [], []
        for contestant in contestants:
            found = ((contestant.detect(frame, LOWEST_SCORE), truth) for frame, truth in examples)
            curve = Curve.of(found, ROBOT, iou)
            precision, recall = curve.at(contestant.threshold)
            aps.append(f"{curve.average_precision:.3f}")
            at_thresholds.append(f"{precision:.2f} / {recall:.2f}")
        yield [f"{name}: AP at IoU {iou}", *aps]
        yield [f"{name}: precision / recall", *at_thresholds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--hulks", type=Path, help="HULKs' yolov8n-mobilenet-160-224-7.onnx")
    parser.add_argument("--jetnet", type=Path, help="B-Human's players_deeptector.onnx")
    parser.add_argument("--teacher", action="store_true", help="also score it; takes 90 s")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    by_name = {}
    for name in SHIPPED_MODELS:
        detector = Detector(name)
        by_name[name] = Contestant(detector.detect, detector.manifest.threshold)
    if arguments.hulks:
        by_name["HULKs' YOLO"] = Contestant(HulksYolo(arguments.hulks).detect, HulksYolo.THRESHOLD)
    if arguments.jetnet:
        by_name["JET-Net"] = Contestant(JetNet(arguments.jetnet).detect, JetNet.THRESHOLD)

    def detect_all(contestant: Contestant, frame: Frame) -> Detections:
        return contestant.detect(frame, LOWEST_SCORE)

    data, contestants = arguments.data, list(by_name.values())
    print_table(["", *by_name], accuracy_rows(data, contestants))
    if arguments.teacher:
        from nao_detector_ros.training.teacher.shipped import THRESHOLD, Teacher  # needs PyTorch

        teacher = Contestant(Teacher().find_robots, THRESHOLD)
        print_table(["", "The teacher"], accuracy_rows(data, [teacher]))
    detectors = [partial(detect_all, contestant) for contestant in contestants]
    print_table(["AP on val", *by_name], degraded_aps(data, detectors))


if __name__ == "__main__":
    main()
