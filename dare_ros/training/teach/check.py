"""Measure a taught model on crops that it did not learn from, and describe what was found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold

from dare_ros.signs.tree import NONE
from dare_ros.training.calibration import choose_threshold, lowest_safe_threshold
from dare_ros.training.evaluation.measures import Evaluation, Prediction
from dare_ros.training.network import TreeNetwork
from dare_ros.training.teach.classifiers import Lesson, predict_probabilities
from dare_ros.training.teach.hand_crops import HandCrop
from dare_ros.training.teach.inputs import FeatureSet
from onboard_common.arrays import Array
from onboard_common.progress import track
from onboard_common.tables import markdown_table


@dataclass(frozen=True)
class CheckSettings:
    """How a taught model is cross-validated, and what the user is warned of."""

    # Raising it trains each fold on more of the data, and is slower.
    folds: int = 3
    # The mean probability that one sign's crops give to another. Raising it warns less.
    too_alike: float = 0.1
    # The same, as the starting model sees it, above which a taught sign replaces a known one.
    replaces: float = 0.5
    # The share of a sign's crops that must be accepted. Raising it warns more.
    min_accepted_share: float = 0.25
    # Rows of the table of errors. Raising it lists more.
    max_errors_listed: int = 20


SETTINGS = CheckSettings()


class Confusion(NamedTuple):
    """Two signs that are too alike to be told apart safely."""

    sign: str
    taken_for: str
    probability: float  # the mean that the crops of `sign` give to `taken_for`


class Folds(NamedTuple):
    """How the crops are split for cross-validation."""

    unit: str  # what is left out in turn: a dive or a repetition
    of_crops: Array  # the fold of each crop


class HeldOutCheck(NamedTuple):
    """What checking a taught model found."""

    split: str  # says in words which crops were held out
    evaluation: Evaluation  # one prediction for each crop
    confusions: list[Confusion]


def cross_validate(
    start: TreeNetwork,
    crops: list[HandCrop],
    split: Folds,
    plain: FeatureSet,
    lesson: Lesson,
) -> HeldOutCheck:
    """Read every crop with classifiers that were fitted without its dive, or else its repetition.

    `plain` has one row for each crop.
    """
    (unit, crop_folds), rehearsed = split, lesson.rehearsed
    fold_count = crop_folds.max() + 1
    rehearsed_folds = rehearsed.origins % fold_count
    folds = np.concatenate([crop_folds, rehearsed_folds])
    features = np.concatenate([plain.features, rehearsed.features])
    probabilities = np.zeros((len(features), len(start.tree.labels)))
    for fold in track(range(fold_count), "checking"):
        taught = lesson.taught[crop_folds[lesson.taught.origins] != fold]
        reader = replace(lesson, taught=taught, rehearsed=rehearsed[rehearsed_folds != fold]).fit(
            start
        )
        probabilities[folds == fold] = predict_probabilities(reader, features[folds == fold])
    truth = np.concatenate([plain.labels, rehearsed.labels])
    held_out = f"the data's {unit}s, each left out of training in turn"
    return _summarise(held_out, crops, start.tree.labels, truth, probabilities)


def check_on_test_split(
    reader: TreeNetwork, crops: list[HandCrop], plain: FeatureSet
) -> HeldOutCheck:
    """Read the crops of the data's own validation or test split with the taught model."""
    probabilities = predict_probabilities(reader, plain.features)
    split = "the data's own held-out split"
    return _summarise(split, crops, reader.tree.labels, plain.labels, probabilities)


def replaced_signs(start: TreeNetwork, plain: FeatureSet) -> dict[str, str]:
    """Return the untaught signs of `start` that a taught one looks like, each with that one."""
    probabilities = predict_probabilities(start, plain.features)
    taught = set(plain.labels.tolist())
    replaced = {}
    for sign in sorted(taught - {NONE}):
        means = probabilities[plain.labels == sign].mean(0)
        for other, probability in zip(start.tree.labels, means, strict=True):
            if probability > SETTINGS.replaces and other not in {NONE, *taught}:
                replaced[other] = sign
    return replaced


def choose_thresholds(
    evaluation: Evaluation, min_threshold: float, untaught: Collection[str]
) -> tuple[float, dict[str, float]]:
    """Return one threshold for the taught signs, and one for each untaught sign.

    An untaught sign's threshold rises only if other crops are mistaken for that sign.
    """
    predictions = _without_lone_errors(evaluation)
    by_sign = {}
    for sign in untaught:
        needed = lowest_safe_threshold([each for each in predictions if each.label == sign])
        by_sign[sign] = min(max(needed, min_threshold), 1.0)
    return max(choose_threshold(predictions), min_threshold), by_sign


def describe_check(check: HeldOutCheck, threshold_of: Callable[[str], float]) -> str:
    """Return the tables and the warnings that `dare train --from` prints."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for each in check.evaluation.predictions:
        is_accepted = each.label != NONE and each.score >= threshold_of(each.label)
        is_wrong = is_accepted and not each.is_right
        counts[each.truth].update(
            crops=1, right=each.is_right, accepted=is_accepted, wrong=is_wrong
        )
    header = ["Sign", "Crops", "Right", "Accepted", "Of which wrong"]
    rows = [[sign, *map(int, tally.values())] for sign, tally in counts.items()]
    parts = [f"Checked on {check.split}:", markdown_table(header, rows)]
    if errors := _error_rows(check.evaluation):
        parts.append(markdown_table(["Error at", "Shown", "Read", "Score"], errors))
    parts += [
        f"Too alike to be safe: {sign} is taken for {other} ({share:.0%}). Change one of them."
        for sign, other, share in check.confusions
    ]
    parts += [
        f"Seldom accepted: {sign}. Correct the labels of any errors above, or show it more."
        for sign, tally in counts.items()
        if sign != NONE and tally["accepted"] < SETTINGS.min_accepted_share * tally["crops"]
    ]
    return "\n\n".join(parts)


def assign_folds(crops: list[HandCrop], shipped: Collection[str]) -> Folds | None:
    """Split the crops by dive, or else by repetition. Return None if neither split is fair.

    Every fold rehearses the `shipped` signs, so the data may show one of those only once.
    """
    labels = [crop.label for crop in crops]
    dives = [crop.sample.scenario for crop in crops]
    runs = [crop.sample.run for crop in crops]
    if _has_new_signs_twice(labels, dives, shipped):
        return Folds("dive", _group_folds(dives))
    if _has_new_signs_twice(labels, runs, shipped):
        # Each sign's runs take turns, so that every fold has every sign.
        by_sign = sorted(set(zip(labels, runs, strict=True)), reverse=True)
        turns = {run: index % SETTINGS.folds for index, (_, run) in enumerate(by_sign)}
        return Folds("repetition", _group_folds([turns[run] for run in runs]))
    return None


def why_nothing_is_checked(crops: list[HandCrop], shipped: Collection[str]) -> str:
    """Say why `assign_folds` finds no split, and what the user can do."""
    shown = {(crop.label, crop.sample.run) for crop in crops if crop.label != NONE}
    if not shown:
        return f"nothing could be checked, since the data shows only `{NONE}`: add some signs"
    once = [sign for sign, count in Counter(sign for sign, _ in shown).items() if count < 2]
    once = [sign for sign in once if sign not in shipped] or once
    return (
        f"nothing could be checked, since there is only one repetition of {', '.join(sorted(once))}"
        ": show each sign several times. Pictures that look alike count as one repetition, unless "
        "each repetition has a folder of its own, as SIGN/1/ and SIGN/2/"
    )


def _has_new_signs_twice(
    labels: list[str], groups: Sequence[str | int], shipped: Collection[str]
) -> bool:
    """Return whether some sign occurs in at least two groups, and every new sign does."""
    counts = Counter(label for label, _ in set(zip(labels, groups, strict=True)) if label != NONE)
    repeated = {sign for sign, count in counts.items() if count >= 2}
    return bool(repeated) and counts.keys() <= {*repeated, *shipped}


def _group_folds(groups: Sequence[str | int]) -> Array:
    """Return a fold number for each item, such that no group is split."""
    folds = np.zeros(len(groups), int)
    splitter = GroupKFold(min(SETTINGS.folds, len(set(groups))))
    for fold, (_, rows) in enumerate(splitter.split(folds, groups=groups)):
        folds[rows] = fold
    return folds


def _summarise(
    split: str, crops: list[HandCrop], labels: list[str], truth: Array, probabilities: Array
) -> HeldOutCheck:
    """Build the result. The arrays have a row for each crop, and then for each rehearsed input."""
    predictions = [
        Prediction(crop.label, labels[row.argmax()], float(row.max()))
        for crop, row in zip(crops, probabilities, strict=False)
    ]
    evaluation = Evaluation(predictions, [crop.sample for crop in crops])
    taught = {crop.label for crop in crops}
    return HeldOutCheck(split, evaluation, _find_confusions(labels, truth, probabilities, taught))


def _find_confusions(
    labels: list[str], truth: Array, probabilities: Array, taught: set[str]
) -> list[Confusion]:
    """Return the pairs of signs, at least one of them taught, that are too alike."""
    found = [
        Confusion(sign, other, probability)
        for sign in sorted(set(truth.tolist()) - {NONE})
        for other, probability in zip(
            labels, probabilities[truth == sign].mean(0).tolist(), strict=True
        )
        if other not in (sign, NONE)
        and probability >= SETTINGS.too_alike
        and {sign, other} & taught
    ]
    # Of a pair that is confused both ways, only the worse way is kept.
    found.sort(key=lambda each: each.probability)
    return sorted({frozenset((each.sign, each.taken_for)): each for each in found}.values())


def _without_lone_errors(evaluation: Evaluation) -> list[Prediction]:
    """Return the predictions without the surest wrong sign of each run that has several frames.

    The decoder needs two accepted frames for a sign, so one wrong frame in a run does no harm.
    """
    predictions, samples = evaluation.predictions, evaluation.samples
    frame_counts = Counter(run for run, _ in {(each.run, each.left.name) for each in samples})
    surest_errors = {}  # a row number, by run
    for row in sorted(range(len(predictions)), key=lambda row: predictions[row].score):
        prediction, run = predictions[row], samples[row].run
        if prediction.label not in (prediction.truth, NONE) and frame_counts[run] > 1:
            surest_errors[run] = row
    dropped = set(surest_errors.values())
    return [each for row, each in enumerate(predictions) if row not in dropped]


def _error_rows(evaluation: Evaluation) -> list[list[str]]:
    """Return one error from each run for the table, with wrong signs before missed ones."""
    errors = {}
    for each, sample in zip(evaluation.predictions, evaluation.samples, strict=True):
        if not each.is_right:
            severity = each.label != NONE, each.score
            row = [sample.place, each.truth, each.label, f"{each.score:.2f}"]
            errors[sample.run, each.truth] = severity, row
    return [row for _, row in sorted(errors.values(), reverse=True)[: SETTINGS.max_errors_listed]]
