"""How a taught model does on showings that it did not learn from."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold

from dare_ros.signs.action import Action
from dare_ros.signs.tree import NONE
from dare_ros.training.calibration import MAX_WRONG_ACCEPTED, Predictions
from dare_ros.training.teach.heads import Lessons, fit_heads, probabilities
from dare_ros.training.teach.showings import Showing
from dare_ros.training.whole_frame.finetune import TreeNetwork
from onboard_common.arrays import Array
from onboard_common.progress import track
from onboard_common.tables import markdown_table
from onboard_common.training.calibration import threshold_above_errors

FOLDS = 3
TOO_ALIKE = 0.1  # the mean probability that one sign's showings give another
SELDOM = 0.25  # of a sign's crops
MOST_ERRORS = 20


def _folds(showings: list[Showing]) -> tuple[str, Array] | None:
    """What is left out in turn, and each showing's fold. Every sign must be in two folds."""
    signs = {each.label for each in showings} - {NONE}
    dives = [each.sample.scenario for each in showings]
    for name, groups in (("dive", dives), ("showing", [each.sample.run for each in showings])):
        pairs = {(each.label, group) for each, group in zip(showings, groups, strict=True)}
        counts = Counter(label for label, _ in pairs)
        if not signs or min(counts[sign] for sign in signs) < 2:
            continue
        if name == "showing":  # a sign's runs take turns, so that each fold has every sign
            turns = {run: turn % FOLDS for turn, (_, run) in enumerate(sorted(pairs)[::-1])}
            groups = [turns[run] for run in groups]
        folds = np.zeros(len(groups), int)
        splits = GroupKFold(min(FOLDS, len(set(groups)))).split(folds, groups=groups)
        for fold, (_, rows) in enumerate(splits):
            folds[rows] = fold
        return name, folds
    return None


@dataclass(frozen=True)
class Check:
    split: str
    showings: list[Showing]
    predictions: Predictions  # one a showing
    alike: list[tuple[str, str, float]]  # a sign, another, and the probability that it gives that

    def thresholds(self, least: float, lenient: Collection[str]) -> tuple[float, dict[str, float]]:
        """That of the taught signs, and of each `lenient` one, which only its own errors raise."""
        kept = self._counted()
        own = {}
        for sign in lenient:
            rows = [row for row, action in enumerate(kept.actions) if action.label == sign]
            scores = np.array([kept.actions[row].score for row in rows])
            above = threshold_above_errors(
                scores, np.array(kept.is_right)[rows], MAX_WRONG_ACCEPTED
            )
            own[sign] = min(max(above, least), 1.0)
        return max(kept.threshold(), least), own

    def _counted(self) -> Predictions:
        """A sign needs two accepted frames, so the surest error of a longer showing is spared."""
        actions, truth = self.predictions.actions, self.predictions.truth
        runs = [each.sample.run for each in self.showings]
        frames = Counter(
            run for run, _ in {(each.sample.run, each.sample.left.name) for each in self.showings}
        )
        by_score = sorted(range(len(runs)), key=lambda row: actions[row].score)
        spared = {
            runs[row]: row
            for row in by_score
            if actions[row].label not in (truth[row], NONE) and frames[runs[row]] > 1
        }
        kept = sorted(set(by_score) - set(spared.values()))
        return Predictions([actions[row] for row in kept], [truth[row] for row in kept])

    def as_text(self, threshold_of: Callable[[str], float]) -> str:
        counts: dict[str, Counter[str]] = {}
        errors = {}
        for each, action in zip(self.showings, self.predictions.actions, strict=True):
            is_right, is_sure = (
                action.label == each.label,
                action.score >= threshold_of(action.label),
            )
            is_accepted = is_sure and action.label != NONE
            counts.setdefault(each.label, Counter()).update(
                all=1, right=is_right, accepted=is_accepted, wrong=is_accepted and not is_right
            )
            if not is_right:
                row = [each.sample.place, each.label, action.label, f"{action.score:.2f}"]
                errors[each.sample.run, each.label] = (action.label != NONE, action.score), row
        header = ["Sign", "Crops", "Right", "Accepted", "Of which wrong"]
        rows = [[label, *map(int, own.values())] for label, own in counts.items()]
        parts = [f"Checked on {self.split}:", markdown_table(header, rows)]
        if errors:
            worst = [row for _, row in sorted(errors.values(), reverse=True)[:MOST_ERRORS]]
            parts.append(markdown_table(["Error at", "Shown", "Read", "Score"], worst))
        parts += [
            f"Too alike to be safe: {sign} is taken for {other} ({share:.0%}). Change one of them."
            for sign, other, share in self.alike
        ]
        parts += [
            f"Seldom accepted: {sign}. Correct the labels of any errors above, or show it more."
            for sign, own in counts.items()
            if sign != NONE and own["accepted"] < SELDOM * own["all"]
        ]
        return "\n\n".join(parts)


def _too_alike(
    labels: list[str], truth: Array, shares: Array, taught: set[str]
) -> list[tuple[str, str, float]]:
    means = {sign: shares[truth == sign].mean(0).tolist() for sign in set(truth.tolist()) - {NONE}}
    pairs = sorted(
        (share, sign, other)
        for sign, row in means.items()
        for other, share in zip(labels, row, strict=True)
        if other not in (sign, NONE) and share >= TOO_ALIKE and {sign, other} & taught
    )
    worse_ways = {frozenset((sign, other)): (sign, other, share) for share, sign, other in pairs}
    return sorted(worse_ways.values())


def cross_check(
    start: TreeNetwork, showings: list[Showing], plain: Lessons, varied: Lessons, renders: Lessons
) -> Check | None:
    """None if a sign was shown only once. `plain` has one crop of each showing."""
    if not (chosen := _folds(showings)):
        return None
    (name, folds), labels = chosen, start.tree.labels
    count = folds.max() + 1
    shares = np.zeros((len(showings) + len(renders.labels), len(labels)))
    everything = np.concatenate([plain.features, renders.features])
    all_folds = np.concatenate([folds, renders.origins % count])
    for fold in track(range(count), "checking"):
        own, others = (
            varied[folds[varied.origins] != fold],
            renders[renders.origins % count != fold],
        )
        reader = fit_heads(start, own, others)
        shares[all_folds == fold] = probabilities(reader, everything[all_folds == fold])
    truth = np.concatenate([plain.labels, renders.labels])
    split = f"the data's {name}s, each left out of training in turn"
    return _check(split, showings, labels, truth, shares)


def given_check(reader: TreeNetwork, showings: list[Showing], plain: Lessons) -> Check:
    """On the showings of the data's own validation or test split."""
    shares = probabilities(reader, plain.features)
    return _check(
        "the data's own held-out split", showings, reader.tree.labels, plain.labels, shares
    )


def _check(
    split: str, showings: list[Showing], labels: list[str], truth: Array, shares: Array
) -> Check:
    """`truth` and `shares` have a row for each showing, and then for any renders."""
    own = [each.label for each in showings]
    actions = [Action(labels[row.argmax()], float(row.max()), False) for row in shares[: len(own)]]
    alike = _too_alike(labels, truth, shares, set(own))
    return Check(split, showings, Predictions(actions, own), alike)


def replaced_signs(start: TreeNetwork, plain: Lessons) -> dict[str, str]:
    """Each untaught sign of `start` that a taught one looks like, and so takes the place of."""
    shares, taught = probabilities(start, plain.features), set(plain.labels.tolist())
    return {
        other: sign
        for sign in sorted(taught - {NONE})
        for other, share in zip(
            start.tree.labels, shares[plain.labels == sign].mean(0), strict=True
        )
        if share > 0.5 and other not in {NONE, *taught}
    }
