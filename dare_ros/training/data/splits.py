"""Divide a data set into rows that train and rows that test.

Neighbouring frames are near-duplicates, so a fair split keeps each run of them on one side.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from dare_ros.training.data.dataset import Dataset
from dare_ros.training.recipe import SplitKind
from onboard_common.arrays import Array
from onboard_common.errors import InputError


@dataclass(frozen=True)
class HoldBackSettings:
    """How much of the training data is held back to set a model's threshold."""

    # The share of each class's runs. Raising it measures better and leaves less to train on.
    share: float = 0.1
    # The runs that a class needs before any is held back. Raising it spares more small classes.
    min_runs: int = 3
    # With fewer samples in all, none is held back. Raising it leaves more models unmeasured.
    min_samples: int = 30


HOLD_BACK = HoldBackSettings()


@dataclass(frozen=True)
class Split:
    """One or more divisions of a data set, for cross-validation."""

    name: str  # describes it in reports
    folds: list[tuple[Array, Array]]  # for each fold, the rows that train and the rows that test


def hold_back(data: Dataset, rows: Array) -> tuple[Array, Array]:
    """Divide rows into those that train and those that are held back, which may be none.

    The last runs of each class are held back, since these tend to be the same people and dives in
    every class. A class keeps them if they are half of its samples or more.
    """
    held: list[int] = []
    for runs in _groups_by_label(data, rows).values():
        if len(runs) < HOLD_BACK.min_runs:
            continue
        run_count = max(round(HOLD_BACK.share * len(runs)), 1)
        last_rows = [row for run in runs[-run_count:] for row in run]
        if len(last_rows) < sum(map(len, runs)) / 2:
            held += last_rows
    if len(held) < HOLD_BACK.min_samples:
        held = []
    return np.setdiff1d(rows, held), np.array(held, int)


def make_split(data: Dataset, kind: SplitKind | None, count: int, seed: int) -> Split:
    """Return the split that `--split` and `--folds` ask for, or raise InputError if data is thin.

    With no `kind`, it is the data's own test folder if there is one, and otherwise folds of runs.
    """
    rows = data.trainable
    if not len(rows):
        raise InputError("the data has only a test folder, so there is nothing to train on")
    if kind == "given" or (kind is None and len(data.test)):
        if not len(data.test):
            raise InputError("--split given needs class folders under train/ and test/")
        return Split("the data's own train and test folders", [(rows, data.test)])
    if kind == "scenario":
        name, tests = "leave one scenario out", _by_scenario(data, rows)
    elif kind == "plain":
        name = f"{count} plain folds, as in the paper (near-duplicates leak, so this flatters)"
        tests = _stratified_folds(data, rows, count, seed, by_run=False)
    else:
        name = f"{count} folds that keep each run together"
        tests = _stratified_folds(data, rows, count, seed, by_run=True)
    return Split(name, [(np.setdiff1d(rows, test), test) for test in tests])


def _groups_by_label(data: Dataset, rows: Array, by_run: bool = True) -> dict[str, list[list[int]]]:
    """Return each label's rows, grouped into runs, or each in a group of its own."""
    groups: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, sample in zip(rows.tolist(), data.at(rows), strict=True):
        groups[sample.label][sample.run if by_run else row].append(row)
    return {label: list(runs.values()) for label, runs in groups.items()}


def _stratified_folds(
    data: Dataset, rows: Array, count: int, seed: int, by_run: bool
) -> list[Array]:
    """Return the rows that each of `count` folds tests, with the classes spread evenly."""
    groups = _groups_by_label(data, rows, by_run)
    unit = "run of near-duplicate frames" if by_run else "sample"
    if thin := [label for label, runs in groups.items() if len(runs) < 2]:
        raise InputError(
            f"too thin to split honestly: only one {unit} for {', '.join(thin)}. Record each sign "
            "several times; in class folders, give each recording a folder of its own"
        )
    labels, runs = zip(*((each.label, each.run) for each in data.at(rows)), strict=True)
    splitter = StratifiedGroupKFold if by_run else StratifiedKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a class need not be in every fold
        try:
            splits = splitter(count, shuffle=True, random_state=seed).split(rows, labels, runs)
            folds = [rows[test] for _, test in splits]
        except ValueError:
            folds = []
    if not folds or not all(map(len, folds)):
        raise InputError(f"too thin for {count} folds: lower --folds")
    return folds


def _by_scenario(data: Dataset, rows: Array) -> list[Array]:
    """Return each scenario's rows. Class folders name none, so their samples always train."""
    scenarios = np.array([sample.scenario for sample in data.at(rows)])
    names = sorted(set(scenarios) - {""})
    if len(names) < 2:
        raise InputError(
            f"too thin to leave a scenario out: the data has {len(names)}; each CADDY scenario "
            "or bag is one"
        )
    return [rows[scenarios == name] for name in names]
