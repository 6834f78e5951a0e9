"""Score a model folder, or cross-validate a recipe."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from dare_ros.training.backbones import WeightsError, check_backbone
from dare_ros.training.calibration import evenly_spaced, predict
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.splits import Split
from dare_ros.training.evaluation.measures import Answer, Result
from dare_ros.training.evaluation.reports import Report
from dare_ros.training.export import export_model
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.fitter import TreeFitter, fixed_tree
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.progress import note
from onboard_common.settings import Record

TIMED_PAIRS = 20


def score_model(folder: Path, data: Dataset) -> Report:
    manifest = load_manifest(folder, DiverManifest)
    samples = data.at(data.test) or data.samples
    split = (
        "the data's own test folder"
        if len(data.test)
        else "none: all the data, which is a fair test only if the model never saw these runs"
    )
    if not {sample.label for sample in samples} & {NONE, *manifest.labels}:
        raise InputError(f"the data has none of the model's labels: {', '.join(manifest.labels)}")
    run = predict(folder, samples)
    answers = [
        Answer(sample, action.label, action.score, action.accepted)
        for sample, action in zip(samples, run.actions, strict=True)
    ]
    return Report(
        split,
        [Result(folder.resolve().name, answers, run.median_ms, str(manifest.tree))],
    )


def compare_recipes(recipes: list[Recipe], data: Dataset, split: Split, cache: Path) -> Report:
    """A model whose weights cannot be downloaded is listed as not run."""
    for recipe in recipes:  # a mistake should not surface hours in
        fixed_tree(recipe, data.labels)
        check_backbone(recipe.backbone, recipe.weights)
    results, not_run = [], {}
    unavailable: dict[str, str] = {}
    for number, recipe in enumerate(recipes):
        if recipe.backbone in unavailable:
            not_run[recipe.title] = unavailable[recipe.backbone]
        elif (
            recipe.variant == "mc"
            and data.views == 1
            and replace(recipe, variant="regular") in recipes
        ):
            not_run[recipe.title] = "on single views it is the Regular model"
        else:
            try:
                results.append(_cross_validate(recipe, data, split, cache, str(number)))
            except WeightsError as error:
                note(str(error))
                not_run[recipe.title] = unavailable[recipe.backbone] = str(error)
    if not results:
        raise InputError(next(iter(not_run.values())))
    return Report(split.name, results, not_run)


class _Fold(Record):
    leaves: list[tuple[str, float]]
    seconds: float
    tree: str
    ms: float = 0.0


def _cross_validate(recipe: Recipe, data: Dataset, split: Split, cache: Path, name: str) -> Result:
    """Finished folds are kept in `cache` under `name`, so an interrupted run resumes."""
    fitter, folds = None, []
    for number, (training, test) in enumerate(split.folds):
        saved, work = cache / f"{name}-{number}.json", cache / f"{name}-{number}"
        if not saved.exists():
            note(f"{recipe.title}, fold {number + 1} of {len(split.folds)}")
            fitter = fitter or TreeFitter(recipe, data, cache)
            work.mkdir(exist_ok=True)
            fold = _run_fold(fitter, data, training, test, work, is_timed=number == 0)
            (work / "fold.json").write_text(fold.model_dump_json(), "utf-8")
            (work / "fold.json").replace(saved)
            shutil.rmtree(work)
        folds.append(_Fold.model_validate_json(saved.read_bytes()))
    answers = [
        Answer(sample, *leaf)
        for (_, test), fold in zip(split.folds, folds, strict=True)
        for sample, leaf in zip(data.at(test), fold.leaves, strict=True)
    ]
    seconds = sum(fold.seconds for fold in folds) / len(folds)
    return Result(recipe.title, answers, folds[0].ms, folds[0].tree, seconds)


def _run_fold(
    fitter: TreeFitter, data: Dataset, training: Array, test: Array, work: Path, is_timed: bool
) -> _Fold:
    started = time.perf_counter()
    trained = fitter.train(training, work)
    seconds = time.perf_counter() - started + fitter.feature_seconds(training)
    ms = 0.0
    if is_timed:
        export_model(trained, work / "model")
        ms = predict(work / "model", evenly_spaced(data.at(test), TIMED_PAIRS)).median_ms
    return _Fold(
        leaves=fitter.predict(trained, test), seconds=seconds, tree=str(trained.tree), ms=ms
    )
