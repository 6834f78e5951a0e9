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

LOWEST_SCORE = 0.05  # where a precision-recall curve ends
MIN_PRECISION = 0.9  # the share of listed divers that must be real, on the frames held back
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
    """Return the record with the figures of the divers' curve. `split` says what was measured."""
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
    """Return the record with thresholds from the curves of the frames held back.

    Those frames come from the training waters, and scores fall in new water. So the threshold for
    divers is the lowest that is still precise enough. That for hands has the best F1 score.
    """
    divers, hands = held_back[DIVER], held_back[HAND]
    candidates = (hundredths / 100 for hundredths in range(20, 100))
    precise = (each for each in candidates if divers.at(each)[0] >= MIN_PRECISION)
    hand_threshold = best_f_score_threshold(hands.scores, hands.hits, hands.objects)
    thresholds = {
        "threshold": next(precise, record.threshold),
        "hand_threshold": round(hand_threshold or record.hand_threshold, 2),
    }
    split = "real recordings held back from the training data; they set the thresholds"
    return with_figures(record.model_copy(update=thresholds), divers, split)
