"""Which samples train and which test. Neighbouring frames are near-duplicates."""

import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from dare_ros.training.data.dataset import Dataset
from dare_ros.training.recipe import SplitKind
from onboard_common.arrays import Array
from onboard_common.errors import InputError

HELD_SHARE = 0.1
MIN_RUNS_TO_HOLD_BACK = 3
MIN_HELD = 30  # fewer samples would measure nothing


@dataclass(frozen=True)
class Split:
    name: str
    folds: list[tuple[Array, Array]]  # the rows that train, and the rows that test


def _groups_by_label(data: Dataset, rows: Array, by_run: bool = True) -> dict[str, list[list[int]]]:
    groups: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, sample in zip(rows.tolist(), data.at(rows), strict=True):
        groups[sample.label][sample.run if by_run else row].append(row)
    return {label: list(runs.values()) for label, runs in groups.items()}


def hold_back(data: Dataset, rows: Array) -> tuple[Array, Array]:
    """The last tenth of each class's runs, which tend to be the same people and dives."""
    held: list[int] = []
    for runs in _groups_by_label(data, rows).values():
        if len(runs) >= MIN_RUNS_TO_HOLD_BACK:
            last = [row for run in runs[-max(round(HELD_SHARE * len(runs)), 1) :] for row in run]
            held += last if 2 * len(last) < sum(map(len, runs)) else []
    held = held if len(held) >= MIN_HELD else []
    return np.setdiff1d(rows, held), np.array(held, int)


def make_split(data: Dataset, kind: SplitKind | None, count: int, seed: int) -> Split:
    """With no `kind`: the data's own test folder if it has one, else folds of whole runs."""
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


def _stratified_folds(
    data: Dataset, rows: Array, count: int, seed: int, by_run: bool
) -> list[Array]:
    """The rows that each fold tests."""
    groups = _groups_by_label(data, rows, by_run)
    unit = "run of near-duplicate frames" if by_run else "sample"
    if thin := [label for label, runs in groups.items() if len(runs) < 2]:
        raise InputError(
            f"too thin to split honestly: only one {unit} for {', '.join(thin)}. Record each sign "
            "several times; in class folders, give each recording a folder of its own"
        )
    labels, runs = zip(*((each.label, each.run) for each in data.at(rows)), strict=True)
    kind = StratifiedGroupKFold if by_run else StratifiedKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a class need not be in every fold
        try:
            splits = kind(count, shuffle=True, random_state=seed).split(rows, labels, runs)
            folds = [rows[test] for _, test in splits]
        except ValueError:
            folds = []
    if not folds or not all(map(len, folds)):
        raise InputError(f"too thin for {count} folds: lower --folds")
    return folds


def _by_scenario(data: Dataset, rows: Array) -> list[Array]:
    """Class folders name no scenario, so their samples always train."""
    scenarios = np.array([sample.scenario for sample in data.at(rows)])
    names = sorted(set(scenarios) - {""})
    if len(names) < 2:
        raise InputError(
            f"too thin to leave a scenario out: the data has {len(names)}; each CADDY scenario "
            "or bag is one"
        )
    return [rows[scenarios == name] for name in names]
