"""Average precision, precision and recall of a detector on labelled frames."""

from dataclasses import dataclass

import numpy as np

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.sampling import Sampler
from nao_detector_ros.training.datasets import LabelledFrame
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import read_image
from onboard_common.progress import track

LOWEST_SCORE = 0.01


@dataclass(frozen=True)
class FrameResult:
    """Boxes are in the frame's pixels, best first."""

    frame: LabelledFrame
    truth: Array
    proposals: Array
    boxes: Array
    scores: Array

    def hits(self, iou: float) -> Array:
        """Which boxes found a robot. Each robot is found once, by the best-scored box on it."""
        table = box_iou(self.boxes, self.truth)
        hits = np.zeros(len(table), bool)
        for index, row in enumerate(table):
            if row.max(initial=0) >= iou:
                hits[index] = True
                table[:, row.argmax()] = 0
        return hits


def run_detector(detector: Detector, frames: list[LabelledFrame]) -> list[FrameResult]:
    results = []
    for frame in track(frames, "detecting"):
        sampler = Sampler(read_image(frame.path))
        size = np.array([sampler.width, sampler.height] * 2, np.float32)
        proposals, ranks = detector.propose(sampler, detector.shrink(sampler))
        robots = detector.select(*detector.verify(sampler, proposals, ranks), LOWEST_SCORE)
        boxes, scores = robots.xyxy, robots.score.astype(float)
        counted = box_iou(boxes, frame.unsure * size).max(1, initial=0) < 0.5
        results.append(
            FrameResult(frame, frame.robots * size, proposals, boxes[counted], scores[counted])
        )
    return results


@dataclass(frozen=True)
class Curve:
    """Precision and recall when each score in turn, from the highest, is the threshold."""

    scores: Array
    precision: Array
    recall: Array

    @classmethod
    def of(cls, results: list[FrameResult], iou: float) -> "Curve":
        scores = np.concatenate([result.scores for result in results])
        order = np.argsort(-scores, kind="stable")
        found = np.concatenate([result.hits(iou) for result in results])[order].cumsum()
        robots = max(sum(len(result.truth) for result in results), 1)
        return cls(scores[order], found / np.arange(1, len(found) + 1), found / robots)

    @property
    def average_precision(self) -> float:
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float((envelope * np.diff(self.recall, prepend=0)).sum())

    def at(self, threshold: float) -> tuple[float, float]:
        count = int((self.scores >= threshold).sum())
        return (
            (float(self.precision[count - 1]), float(self.recall[count - 1])) if count else (0, 0)
        )

    def best_threshold(self) -> float:
        """The score with the best F1: a stricter one misses robots in new venues."""
        worth = self.precision * self.recall / (self.precision + self.recall + 1e-9)
        return round(float(self.scores[worth.argmax()]), 2) if worth.any() else 0.5


def summarise(results: list[FrameResult], threshold: float, iou: float = 0.5) -> dict[str, float]:
    curve = Curve.of(results, iou)
    precision, recall = curve.at(threshold)
    best = np.concatenate([box_iou(r.truth, r.proposals).max(1, initial=0) for r in results])
    figures = {
        "frames": len(results),
        "robots": len(best),
        "iou": iou,
        "threshold": threshold,
        "ap": curve.average_precision,
        "precision": precision,
        "recall": recall,
        "proposal_recall": float((best >= iou).sum() / max(len(best), 1)),
        "proposals_a_frame": sum(len(result.proposals) for result in results) / len(results),
    }
    return {name: round(value, 3) for name, value in figures.items()}
