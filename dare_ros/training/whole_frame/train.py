"""From a data set to a model folder with a calibrated threshold."""

import shutil
from pathlib import Path

from dare_ros.signs.manifest import DiverManifest
from dare_ros.training.calibration import (
    HELD_BACK,
    MAX_TO_CALIBRATE,
    calibrated,
    evenly_spaced,
    predict,
)
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.splits import hold_back
from dare_ros.training.export import UNCALIBRATED_THRESHOLD, export_model, quantise_model
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.fitter import TreeFitter
from onboard_common.models.folder import load_manifest
from onboard_common.progress import note

RANGE_EXAMPLES = 48
MAX_INT8_COST = 0.005


class WholeFrameTrainer:
    """Keeps int8 if it is faster and as good on the held-back runs."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.credits = [f"{recipe.backbone}: public pretrained weights"]
        self.identity: object = recipe.identity()

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        rows, held_rows = hold_back(data, data.trainable)
        held = evenly_spaced(data.at(held_rows), MAX_TO_CALIBRATE)
        precision = self._recipe.precision
        trained = TreeFitter(self._recipe, data, work).train(rows, work)
        export_model(trained, work / "float32")
        candidates = [] if precision == "int8" else ["float32"]
        if precision == "int8" or (precision == "auto" and held):
            views, size = trained.architecture.views, trained.architecture.input_size
            some = evenly_spaced(data.at(rows), RANGE_EXAMPLES)
            examples = (each.views(views, size) for each in some)
            quantise_model(work / "float32", work / "int8", examples)
            candidates.append("int8")
        chosen = candidates[0]
        found = {each: predict(work / each, held) for each in candidates if held}
        if found:
            least = found[chosen].accuracy - MAX_INT8_COST
            good = [each for each in candidates if found[each].accuracy > least]
            chosen = min(good, key=lambda each: found[each].median_ms)
        else:
            note(
                "too few runs to hold any back honestly: nothing is measured, and the threshold "
                f"stays {UNCALIBRATED_THRESHOLD}"
            )
        for path in (work / chosen).iterdir():
            shutil.move(path, folder / path.name)
        manifest = load_manifest(folder, DiverManifest)
        return calibrated(manifest, found, HELD_BACK) if found else manifest
