"""Write the detector's file, and choose its threshold on frames that did not train."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from dare_ros.divers.detector import CLASSES, DIVER, HAND, DiverDetector
from dare_ros.signs.manifest import DETECTOR_FILE, DetectorRecord, DiverManifest
from dare_ros.training.divers.fitting import HAND_PIXELS, SIZES
from dare_ros.training.divers.network import OUTPUT_NODES, PIXELS, DetectorNetwork
from dare_ros.training.divers.scenes import DiverScenes
from dare_ros.training.murk import murky
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.models.folder import load_manifest
from onboard_common.progress import track
from onboard_common.training.calibration import best_f_score_threshold
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.precision_recall import Curve
from onboard_common.training.export import export_onnx
from onboard_common.training.quantisation import quantise_convolutions

RANGE_SCENES = 48
LOWEST_SCORE = 0.05
PRECISION_FIRST = 0.5  # the beta of the F-score: a vehicle must not follow a turtle
LOWEST_THRESHOLD = 0.65  # the few recordings held back may show nothing that looks like a diver


def run_detector(
    detector: DiverDetector, frames: Sequence[LabelledFrame]
) -> list[tuple[Detections, Detections]]:
    """What is found in each frame, and its truth, in fractions of the frame."""
    results = []
    for frame in track(frames, "finding divers"):
        picture = read_image(frame.path)
        found = detector.detect(picture.bgr(), [LOWEST_SCORE] * len(CLASSES))
        results.append((replace(found, xyxy=found.xyxy / (picture.size * 2)), frame.objects))
    return results


def export_detector(
    network: DetectorNetwork,
    training: Sequence[LabelledFrame],
    held: Sequence[LabelledFrame],
    folder: Path,
) -> DetectorRecord:
    random, (width, height) = np.random.default_rng(0), SIZES[0]
    supply = DiverScenes(training[:: len(training) // RANGE_SCENES + 1])
    scenes = (supply.make(random, width, height) for _ in range(RANGE_SCENES))
    examples = (murky(scene.pixels, random, HAND_PIXELS)[None] for scene in scenes)
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / DETECTOR_FILE
        export_onnx(network, (height, width, 3), exact, input_type=torch.uint8, any_size=True)
        quantise_convolutions(exact, folder / DETECTOR_FILE, examples, OUTPUT_NODES)
    results = run_detector(DiverDetector(folder / DETECTOR_FILE, PIXELS), held)
    curve, hands = Curve.of(results, DIVER, 0.5), Curve.of(results, HAND, 0.3)
    for_hands = round(best_f_score_threshold(hands.scores, hands.hits, hands.objects) or 0.5, 2)
    best = best_f_score_threshold(curve.scores, curve.hits, curve.objects, PRECISION_FIRST)
    threshold = max(round(best or 0, 2), LOWEST_THRESHOLD)
    precision, recall = curve.at(threshold)
    figures = {
        "split": "real recordings held back from the training data; they set the threshold",
        "divers": curve.objects,
        "ap50": round(curve.average_precision, 3),
        "precision": round(precision, 3),
        "recall": round(recall, 3),
    }
    return DetectorRecord.model_validate(
        {"pixels": PIXELS, "threshold": threshold, "hand_threshold": for_hands, "figures": figures}
    )


def copy_detector(source: Path, folder: Path) -> DetectorRecord:
    """From the model folder `source`, which has one."""
    record = load_manifest(source, DiverManifest).detector
    assert record
    shutil.copyfile(source / DETECTOR_FILE, folder / DETECTOR_FILE)
    return record
