"""Score a detector on labelled frames, and choose its thresholds on frames that did not train."""

from collections.abc import Sequence
from dataclasses import replace

from dare_ros.divers.detector import CLASSES, DIVER, HAND, HEAD, DetectorRecord, DiverDetector
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.progress import track
from onboard_common.training.calibration import best_f_score_threshold
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.precision_recall import Curve

LOWEST_SCORE = 0.05
MAX_THRESHOLD = 0.5  # held-back frames are of the training waters, and scores fall in new ones
MATCHING_IOU = {DIVER: 0.5, HEAD: 0.5, HAND: 0.3}  # hands are boxed loosely


def curves(detector: DiverDetector, frames: Sequence[LabelledFrame]) -> dict[int, Curve]:
    """Return the precision-recall curve of divers, of heads and of hands."""
    results: list[tuple[Detections, Detections]] = []
    for frame in track(frames, "finding divers"):
        picture = read_image(frame.path)
        found = detector.detect(picture.bgr(), [LOWEST_SCORE] * len(CLASSES))
        results.append((replace(found, xyxy=found.xyxy / (picture.size * 2)), frame.objects))
    return {each: Curve.of(results, each, iou) for each, iou in MATCHING_IOU.items()}


def with_figures(record: DetectorRecord, divers: Curve, split: str) -> DetectorRecord:
    precision, recall = divers.at(record.threshold)
    figures = {
        "split": split,
        "divers": divers.objects,
        "ap50": round(divers.average_precision, 3),
        "precision": round(precision, 3),
        "recall": round(recall, 3),
    }
    return record.model_copy(update={"figures": figures})


def calibrated_record(record: DetectorRecord, held_back: dict[int, Curve]) -> DetectorRecord:
    """Return the record with the thresholds that have the best F1 score on those curves.

    A vehicle may follow a false diver or run into a missed one, so neither error counts more.
    """
    thresholds = {}
    for key, class_id in (("threshold", DIVER), ("hand_threshold", HAND)):
        curve = held_back[class_id]
        if best := best_f_score_threshold(curve.scores, curve.hits, curve.objects):
            thresholds[key] = min(round(best, 2), MAX_THRESHOLD)
    split = "real recordings held back from the training data; they set the thresholds"
    return with_figures(record.model_copy(update=thresholds), held_back[DIVER], split)
