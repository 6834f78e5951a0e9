"""From a data set to a model folder with a calibrated threshold."""

import math
import shutil
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.data.splits import hold_back
from dare_ros.training.export import UNCALIBRATED_THRESHOLD, export_model, quantise_model
from dare_ros.training.network import Trained
from dare_ros.training.recipe import Precision, Recipe
from dare_ros.training.whole_frame.trainer import Trainer
from onboard_common.models.folder import load_manifest
from onboard_common.progress import note, track

MAX_TO_CALIBRATE = 600
RANGE_EXAMPLES = 48
MAX_INT8_COST = 0.005
MAX_WRONG_ACCEPTED = 0.005
SPARE_RIGHT_SHARE = 0.05
LOWEST_THRESHOLD = 0.6


@dataclass(frozen=True)
class Answers:
    """What an exported model says about some samples."""

    leaves: list[tuple[str, float]]
    accuracy: float
    ms: float


def ask(folder: Path, samples: list[Sample]) -> Answers:
    classifier = Classifier(folder)
    leaves, times = [], []
    for sample in track(samples, f"running {classifier.manifest.precision}"):
        left, right = sample.left.read(), sample.right.read() if sample.right else None
        started = time.perf_counter()
        action = classifier.classify(left, right)
        times.append((time.perf_counter() - started) * 1e3)
        leaves.append((action.label, action.score))
    right_answers = sum(
        label == sample.label for (label, _), sample in zip(leaves, samples, strict=True)
    )
    return Answers(leaves, right_answers / len(samples), statistics.median(times))


def spread(samples: list[Sample], most: int) -> list[Sample]:
    return samples[:: max(math.ceil(len(samples) / most), 1)]


def calibrated_threshold(leaves: list[tuple[str, float]], truth: list[str]) -> float:
    """The lowest threshold that keeps wrong signs rare, raised further for errors not yet seen.

    A sign is held for many frames, so giving up the least sure right answers costs no command.
    """
    signs = [
        (score, label == true)
        for (label, score), true in zip(leaves, truth, strict=True)
        if label != NONE
    ]
    right = [score for score, is_right in signs if is_right]
    wrong = sorted((score for score, is_right in signs if not is_right), reverse=True)
    allowed = int(MAX_WRONG_ACCEPTED * len(right))
    past_errors = math.floor(wrong[allowed] * 1e4 + 1) / 1e4 if len(wrong) > allowed else 0.0
    margin = (
        min(float(np.quantile(right, SPARE_RIGHT_SHARE)), UNCALIBRATED_THRESHOLD) if right else 1.0
    )
    return min(max(past_errors, round(margin, 4), LOWEST_THRESHOLD), 1.0)


def write_model(
    trained: Trained,
    precision: Precision,
    training: list[Sample],
    held: list[Sample],
    folder: Path,
    work: Path,
) -> DiverManifest:
    """Export, keep int8 if it is faster and as good on `held`, and set the threshold there."""
    held = spread(held, MAX_TO_CALIBRATE)
    views, size = trained.architecture.views, trained.architecture.input_size
    exact, small = work / "float32", work / "int8"
    export_model(trained, exact)
    candidates = [] if precision == "int8" else [exact]
    if precision == "int8" or (precision == "auto" and held):
        quantise_model(
            exact, small, (sample.views(views, size) for sample in spread(training, RANGE_EXAMPLES))
        )
        candidates.append(small)
    chosen, changes = candidates[0], {}
    if held:
        answers = {each: ask(each, held) for each in candidates}
        good = [
            each
            for each in candidates
            if answers[chosen].accuracy - answers[each].accuracy < MAX_INT8_COST
        ]
        chosen = min(good, key=lambda each: answers[each].ms)
        figures = {
            "split": "whole runs held back from the training data; they set the threshold",
            "samples": len(held),
            **{f"accuracy_{each.name}": round(answers[each].accuracy, 4) for each in candidates},
        }
        threshold = calibrated_threshold(answers[chosen].leaves, [sample.label for sample in held])
        changes = {"threshold": threshold, "figures": {"held_back": figures}}
    else:
        note(
            "too few runs to hold any back honestly: nothing is measured, and the threshold "
            f"stays {UNCALIBRATED_THRESHOLD}"
        )
    manifest = load_manifest(chosen, DiverManifest).model_copy(update=changes)
    for path in chosen.iterdir():
        shutil.move(path, folder / path.name)
    manifest.save(folder)
    return manifest


def train_model(recipe: Recipe, data: Dataset, folder: Path, work: Path) -> DiverManifest:
    """A test folder in the data is left alone."""
    rows, held = hold_back(data, data.trainable)
    trained = Trainer(recipe, data, work).train(rows, work)
    return write_model(trained, recipe.precision, data.at(rows), data.at(held), folder, work)
