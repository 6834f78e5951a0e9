"""The files that `nao-detector evaluate --output` writes."""

import json
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.training.evaluation.scoring import FrameResult, curve_of
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.images.drawing import AMBER, GREEN, RED, contact_sheet, draw_box
from onboard_common.images.frames import read_image
from onboard_common.images.recording import save_picture
from onboard_common.training.detection.labels import true_boxes
from onboard_common.training.detection.precision_recall import Curve, match

WORST_FRAMES = 16
CAPTION_NAME_LENGTH = 26  # characters of a file's name that fit under its picture


@dataclass(frozen=True)
class _MatchedFrame:
    """One frame's labelled robots (N, 4), its detected robots, and which of those are hits."""

    path: Path
    labels: Array
    found: Detections
    hits: Array

    @property
    def missed(self) -> int:
        return len(self.labels) - int(self.hits.sum())

    @property
    def false(self) -> int:
        return len(self.found) - int(self.hits.sum())


def write_report(results: list[FrameResult], figures: dict[str, float], folder: Path) -> None:
    """Write the figures of `summarise`, a precision-recall plot and the worst frames for robots."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "figures.json").write_text(json.dumps(figures, indent=2) + "\n", "utf-8")
    threshold, iou = figures["threshold"], figures["iou"]
    _plot(curve_of(results, ROBOT, iou), threshold, iou).savefig(folder / "precision_recall.png")
    worst = _worst_frames(results, threshold, iou)
    save_picture(folder / "worst_frames.png", contact_sheet([_draw(frame) for frame in worst]))


def _plot(curve: Curve, threshold: float, iou: float) -> Figure:
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.subplots()
    precision, recall = curve.at(threshold)
    axes.plot(curve.recall, curve.precision, label=f"AP {curve.average_precision:.3f} at IoU {iou}")
    axes.plot(recall, precision, "o", label=f"threshold {threshold}")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()
    axes.legend(loc="lower left")
    return figure


def _worst_frames(results: list[FrameResult], threshold: float, iou: float) -> list[_MatchedFrame]:
    """Return the frames with the most missed and false robots, worst first."""
    frames = []
    for result in results:
        accepted = result.found[result.found.score >= threshold]
        found, hits = match(accepted, result.truth, ROBOT, iou)
        frames.append(_MatchedFrame(result.path, true_boxes(result.truth, ROBOT), found, hits))
    frames.sort(key=lambda frame: -frame.missed - frame.false)
    return [frame for frame in frames[:WORST_FRAMES] if frame.missed or frame.false]


def _draw(frame: _MatchedFrame) -> tuple[Array, str]:
    """Return a picture and its caption. Labels are green, hits amber and false boxes red."""
    picture = read_image(frame.path).bgr().copy()
    for box in frame.labels:
        draw_box(picture, box, GREEN)
    for box, score, is_hit in zip(frame.found.xyxy, frame.found.score, frame.hits, strict=True):
        draw_box(picture, box, AMBER if is_hit else RED, f"{score:.2f}")
    name = frame.path.stem[-CAPTION_NAME_LENGTH:]
    return picture, f"{frame.missed} missed, {frame.false} false: {name}"
