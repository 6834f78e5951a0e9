"""Compare a fine-tuned model with the model that it started from, class by class."""

from dataclasses import asdict, dataclass, replace

from pydantic import JsonValue

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.evaluation.scoring import FrameResult, curve_of, run_detector
from onboard_common.tables import markdown_table
from onboard_common.training.detection.labels import LabelledFrame, as_objects


@dataclass(frozen=True)
class Tolerances:
    """How far a figure may fall before it is called worse. Raising one gives fewer warnings."""

    ap: float = 0.02
    recall: float = 0.03
    # For a class without labels. It is wider, since some of the start model's boxes are false, and
    # those near the threshold come and go with any change of the weights.
    unlabelled_recall: float = 0.15


TOLERANCES = Tolerances()


@dataclass(frozen=True)
class Score:
    """One model's figures for one class. Precision and recall are at the model's threshold."""

    ap: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Comparison:
    """One class on one split of the data, before and after a fine-tune.

    If the class is not labelled, the start model's detections stand in for the labels. The figures
    after then say how much of its behaviour was kept.
    """

    split: str
    label: str
    is_labelled: bool
    objects: int
    before: Score | None  # None for a class that the start model lacks
    after: Score

    @property
    def is_worse(self) -> bool:
        if self.before is None or not self.objects:
            return False
        lost_recall = self.before.recall - self.after.recall
        if not self.is_labelled:
            return lost_recall > TOLERANCES.unlabelled_recall
        return self.before.ap - self.after.ap > TOLERANCES.ap or lost_recall > TOLERANCES.recall

    def as_record(self) -> dict[str, JsonValue]:
        """Return the comparison as the manifest stores it."""
        return asdict(self) | {"is_worse": self.is_worse}


def compare_models(
    start: Detector, tuned: Detector, frames: list[LabelledFrame], split: str
) -> list[Comparison]:
    """Score both models on `frames`, for each class of the tuned one. `split` names the frames."""
    before, after = run_detector(start, frames), run_detector(tuned, frames)
    comparisons = []
    for class_id, label in enumerate(tuned.manifest.labels):
        is_labelled = any(frame.is_labelled(class_id) for frame in frames)
        results = [before, after]
        if not is_labelled:
            threshold = start.manifest.threshold_of(label)
            results = [_scored_against(before, each, class_id, threshold) for each in results]
        comparisons.append(
            Comparison(
                split,
                label,
                is_labelled,
                curve_of(results[1], class_id).objects,
                _score(start, results[0], class_id) if label in start.manifest.labels else None,
                _score(tuned, results[1], class_id),
            )
        )
    return comparisons


def comparison_table(comparisons: list[Comparison]) -> str:
    """Return a Markdown table in which each figure reads "before -> after"."""
    rows = []
    for each in comparisons:
        objects = f"{each.objects} {'labelled' if each.is_labelled else 'by the start model'}"
        changes = [_change(each, figure) for figure in ("ap", "precision", "recall")]
        rows.append([each.split, each.label, objects, *changes, "WORSE" if each.is_worse else ""])
    return markdown_table(["Frames", "Class", "Objects", "AP", "Precision", "Recall", ""], rows)


def _change(comparison: Comparison, figure: str) -> str:
    if not comparison.objects:
        return ""
    before = f"{getattr(comparison.before, figure):.2f}" if comparison.before else "new"
    return f"{before} -> {getattr(comparison.after, figure):.2f}"


def _score(detector: Detector, results: list[FrameResult], class_id: int) -> Score:
    curve, manifest = curve_of(results, class_id), detector.manifest
    precision, recall = curve.at(manifest.threshold_of(manifest.labels[class_id]))
    return Score(*(round(value, 3) for value in (curve.average_precision, precision, recall)))


def _scored_against(
    reference: list[FrameResult], results: list[FrameResult], class_id: int, threshold: float
) -> list[FrameResult]:
    """Return `results` with the reference's accepted boxes of one class as their truth."""
    found = (each.found.of_class(class_id) for each in reference)
    truths = (as_objects(each.xyxy[each.score >= threshold], class_id) for each in found)
    return [replace(result, truth=truth) for result, truth in zip(results, truths, strict=True)]
