"""Score a trained model on a data set, or cross-validate training recipes on it."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from dare_ros.training.backbones import WeightsError, check_backbone
from dare_ros.training.calibration import evaluate_model, evenly_spaced
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.splits import Split
from dare_ros.training.evaluation.measures import Evaluation, Prediction
from dare_ros.training.evaluation.reports import Report
from dare_ros.training.export import export_model
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.fitter import TreeFitter, fixed_tree
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.progress import note
from onboard_common.settings import Record

TIMED_PAIRS = 20  # on which the first fold's exported model is timed


class _FinishedFold(Record):
    """The outcome of one fold, as it is stored so that an interrupted run can resume."""

    leaves: list[tuple[str, float]]  # the label and the score of each tested sample
    seconds: float  # of training
    tree: str
    ms: float = 0.0  # for one pair; only the first fold is timed


def score_model(folder: Path, data: Dataset) -> Report:
    """Run a trained model on the data's test folder, or on all of the data if it has none."""
    manifest = load_manifest(folder, DiverManifest)
    if len(data.test):
        samples, split = data.at(data.test), "the data's own test folder"
    else:
        samples = data.samples
        split = "none: all the data, which is a fair test only if the model never saw these runs"
    if not {sample.label for sample in samples} & {NONE, *manifest.labels}:
        raise InputError(f"the data has none of the model's labels: {', '.join(manifest.labels)}")
    return Report(split, [evaluate_model(folder, samples)])


def compare_recipes(recipes: list[Recipe], data: Dataset, split: Split, cache: Path) -> Report:
    """Cross-validate each recipe on the same folds, keeping finished work in the folder `cache`.

    A recipe whose weights cannot be downloaded is listed as not run, and the others go on.
    """
    for recipe in recipes:  # a mistake in the last recipe must not surface hours later
        fixed_tree(recipe, data.labels)
        check_backbone(recipe.backbone, recipe.weights)
    evaluations, not_run = [], {}
    download_errors: dict[str, str] = {}  # by backbone
    for number, recipe in enumerate(recipes):
        has_regular_twin = recipe.variant == "mc" and replace(recipe, variant="regular") in recipes
        if recipe.backbone in download_errors:
            not_run[recipe.title] = download_errors[recipe.backbone]
        elif has_regular_twin and data.views == 1:
            not_run[recipe.title] = "on single views it is the Regular model"
        else:
            try:
                evaluations.append(_cross_validate(recipe, data, split, cache, str(number)))
            except WeightsError as error:
                note(str(error))
                not_run[recipe.title] = download_errors[recipe.backbone] = str(error)
    if not evaluations:
        raise InputError(next(iter(not_run.values())))
    return Report(split.name, evaluations, not_run)


def _cross_validate(
    recipe: Recipe, data: Dataset, split: Split, cache: Path, name: str
) -> Evaluation:
    """Return the predictions of all folds. Those found in `cache` under `name` are not rerun."""
    fitter, folds = None, []
    for number, (training_rows, test_rows) in enumerate(split.folds):
        saved, work = cache / f"{name}-{number}.json", cache / f"{name}-{number}"
        if not saved.exists():
            note(f"{recipe.title}, fold {number + 1} of {len(split.folds)}")
            fitter = fitter or TreeFitter(recipe, data, cache)
            work.mkdir(exist_ok=True)
            fold = _run_fold(fitter, data, training_rows, test_rows, work, is_timed=number == 0)
            # The file is renamed into place, so that an interruption never leaves half of it.
            (work / "fold.json").write_text(fold.model_dump_json(), "utf-8")
            (work / "fold.json").replace(saved)
            shutil.rmtree(work)
        folds.append(_FinishedFold.model_validate_json(saved.read_bytes()))

    samples = [sample for _, test_rows in split.folds for sample in data.at(test_rows)]
    answers = [answer for fold in folds for answer in fold.leaves]
    return Evaluation(
        [
            Prediction(sample.label, *answer)
            for sample, answer in zip(samples, answers, strict=True)
        ],
        samples,
        title=recipe.title,
        tree=folds[0].tree,
        ms_a_pair=folds[0].ms,
        training_seconds=sum(fold.seconds for fold in folds) / len(folds),
    )


def _run_fold(
    fitter: TreeFitter,
    data: Dataset,
    training_rows: Array,
    test_rows: Array,
    work: Path,
    is_timed: bool,
) -> _FinishedFold:
    """Train on some rows and predict the others. If `is_timed`, also export and time the model."""
    started = time.perf_counter()
    trained = fitter.train(training_rows, work)
    seconds = time.perf_counter() - started + fitter.feature_seconds(training_rows)
    ms = 0.0
    if is_timed:
        export_model(trained, work / "model")
        ms = evaluate_model(
            work / "model", evenly_spaced(data.at(test_rows), TIMED_PAIRS)
        ).ms_a_pair
    answers = fitter.predict(trained, test_rows)
    return _FinishedFold(leaves=answers, seconds=seconds, tree=str(trained.tree), ms=ms)
