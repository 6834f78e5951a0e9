"""The files that `nao-detector evaluate` writes."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.training.evaluation.scoring import FrameResult, curve_of
from onboard_common.arrays import Array
from onboard_common.images.drawing import AMBER, GREEN, RED, contact_sheet, draw_box
from onboard_common.images.frames import read_image
from onboard_common.images.recording import save_picture
from onboard_common.training.detection.labels import true_boxes
from onboard_common.training.detection.precision_recall import Curve, match

WORST_FRAMES = 16


def write_report(results: list[FrameResult], figures: dict[str, float], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "figures.json").write_text(json.dumps(figures, indent=2) + "\n", "utf-8")
    threshold, iou = figures["threshold"], figures["iou"]
    _plot(curve_of(results, ROBOT, iou), threshold, iou).savefig(folder / "precision_recall.png")
    save_picture(folder / "worst_frames.png", _worst_frames(results, threshold, iou))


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


def _worst_frames(results: list[FrameResult], threshold: float, iou: float) -> Array:
    """Labels in green, hits in amber and false boxes in red."""
    wrong = []
    for result in results:
        robots, hits = match(
            result.found[result.found.score >= threshold], result.truth, ROBOT, iou
        )
        truth = true_boxes(result.truth, ROBOT)
        missed, false = len(truth) - int(hits.sum()), int(np.logical_not(hits).sum())
        if missed or false:
            wrong.append((missed, false, result.path, truth, robots, hits))
    wrong.sort(key=lambda each: -each[0] - each[1])
    tiles = []
    for missed, false, path, truth, robots, hits in wrong[:WORST_FRAMES]:
        picture = read_image(path).bgr().copy()
        for box in truth:
            draw_box(picture, box, GREEN)
        for box, score, hit in zip(robots.xyxy, robots.score, hits, strict=True):
            draw_box(picture, box, AMBER if hit else RED, f"{score:.2f}")
        tiles.append((picture, f"{missed} missed, {false} false: {path.stem[-26:]}"))
    return contact_sheet(tiles)
