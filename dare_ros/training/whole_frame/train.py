"""Train a whole-frame model, and write it as a model folder with a calibrated threshold."""

import shutil
from pathlib import Path

from dare_ros.signs.manifest import DiverManifest
from dare_ros.training.calibration import (
    HELD_BACK_RUNS,
    THRESHOLDS,
    calibrate_manifest,
    evaluate_model,
    evenly_spaced,
)
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.data.splits import hold_back
from dare_ros.training.evaluation.measures import Evaluation
from dare_ros.training.export import UNCALIBRATED_THRESHOLD, export_model, quantise_model
from dare_ros.training.network import TrainedModel
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.fitter import TreeFitter
from onboard_common.models.folder import load_manifest
from onboard_common.progress import note

QUANTISATION_SAMPLES = 48  # they set the ranges of the int8 activations
MAX_INT8_ACCURACY_LOSS = 0.005  # a share of the held-back samples


class WholeFrameTrainer:
    """The `Trainer` of the paper's models. It keeps int8 if that is faster and as accurate."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.credits = [f"{recipe.backbone}: public pretrained weights"]
        self.identity: object = recipe.identity()

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        """Train, export, choose the precision and the threshold, and fill `folder`."""
        rows, held_rows = hold_back(data, data.trainable)
        held_back = evenly_spaced(data.at(held_rows), THRESHOLDS.max_samples)
        trained = TreeFitter(self._recipe, data, work).train(rows, work)
        precisions = self._export(trained, data.at(rows), work, can_compare=bool(held_back))
        if not held_back:
            note(
                "too few runs to hold any back honestly: nothing is measured, and the threshold "
                f"stays {UNCALIBRATED_THRESHOLD}"
            )
            return _move_model(work / precisions[0], folder)
        evaluations = {each: evaluate_model(work / each, held_back) for each in precisions}
        manifest = _move_model(work / _best_precision(evaluations), folder)
        return calibrate_manifest(manifest, evaluations, HELD_BACK_RUNS)

    def _export(
        self, trained: TrainedModel, samples: list[Sample], work: Path, can_compare: bool
    ) -> list[str]:
        """Write `work/float32`, and `work/int8` if it may be used. Return the usable precisions."""
        wanted = self._recipe.precision
        export_model(trained, work / "float32")
        if wanted == "float32" or (wanted == "auto" and not can_compare):
            return ["float32"]
        views, size = trained.architecture.views, trained.architecture.input_size
        examples = (
            each.views(views, size) for each in evenly_spaced(samples, QUANTISATION_SAMPLES)
        )
        quantise_model(work / "float32", work / "int8", examples)
        return ["int8"] if wanted == "int8" else ["float32", "int8"]


def _best_precision(evaluations: dict[str, Evaluation]) -> str:
    """Return the fastest precision that is about as accurate as the first one."""
    min_accuracy = next(iter(evaluations.values())).accuracy - MAX_INT8_ACCURACY_LOSS
    accurate = [name for name, each in evaluations.items() if each.accuracy > min_accuracy]
    return min(accurate, key=lambda name: evaluations[name].ms_a_pair)


def _move_model(source: Path, folder: Path) -> DiverManifest:
    for path in source.iterdir():
        shutil.move(path, folder / path.name)
    return load_manifest(folder, DiverManifest)
