"""The steps of `dare train --from`: find the hands, fit new classifiers, and check them."""

import shutil
from collections.abc import Collection
from itertools import chain, count, permutations
from pathlib import Path

import numpy as np
import torch

from dare_ros.signs.close_ups import CLOSE_UP_SIDE
from dare_ros.signs.manifest import (
    EXEMPLARS_FILE,
    FEATURES_FILE,
    FRAMING_FILE,
    PRESENCE_FILE,
    DiverManifest,
)
from dare_ros.signs.tree import NONE, POSES
from dare_ros.training.calibration import calibrate_manifest
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.divers.export import copy_detector
from dare_ros.training.hand.model import export_classifiers
from dare_ros.training.network import TreeNetwork
from dare_ros.training.recipe import Recipe
from dare_ros.training.teach.check import (
    HeldOutCheck,
    assign_folds,
    check_on_test_split,
    choose_thresholds,
    cross_validate,
    describe_check,
    replaced_signs,
    why_nothing_is_checked,
)
from dare_ros.training.teach.classifiers import Lesson
from dare_ros.training.teach.crop_review import (
    draw_crop_sheet,
    require_enough_hands,
    without_struck_out,
)
from dare_ros.training.teach.hand_crops import (
    HandCrop,
    HandFinder,
    find_hand_crops,
    samples_by_label,
)
from dare_ros.training.teach.inputs import (
    SETTINGS,
    FeatureSet,
    augmented_inputs,
    plain_inputs,
    rehearsed_features,
)
from dare_ros.training.teach.language_draft import draft_language, is_stop, is_valid_name
from dare_ros.training.teach.starting_model import CADDIAN, StartingModel
from onboard_common.errors import InputError
from onboard_common.images.recording import save_picture
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import note, warn

_KEPT_FILES = {FEATURES_FILE, FRAMING_FILE, PRESENCE_FILE, EXEMPLARS_FILE}


class TeachingTrainer:
    """The `Trainer` that adds signs to the hand model in the folder `start`.

    It also writes a sheet of the crops and a draft of a language file, beside the folder `output`.
    It does not learn from the crops whose numbers on that sheet are `struck_out`.
    """

    def __init__(
        self, recipe: Recipe, start: Path, output: Path, struck_out: Collection[int] = ()
    ) -> None:
        self._recipe = recipe
        self._start = StartingModel(start)
        self._output = output
        self._struck_out = struck_out
        self._base = self._start.manifest
        self._finder = HandFinder(start)
        self._network = OnnxNetwork(start / FEATURES_FILE)
        self.credits = self._base.credits
        self.identity: object = (recipe.identity(), self._base)

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        """Teach the data's signs, write the model into `folder`, and print its accuracy."""
        crops = self._find_and_show_crops(data.at(data.trainable))
        taught = list(dict.fromkeys(crop.label for crop in crops if crop.label != NONE))
        folds = assign_folds(crops, self._start.family.tree.labels)
        test_crops = [] if folds else self._test_crops(data, crops)

        torch.manual_seed(self._recipe.seed)
        start = self._start.classifiers_with(taught)
        plain, lesson = self._plain_features(crops), self._lesson(crops)
        reader = lesson.fit(start)
        if folds:
            check = cross_validate(start, crops, folds, plain, lesson)
        else:
            check = check_on_test_split(reader, test_crops, self._plain_features(test_crops))

        replaced = replaced_signs(start, plain)
        _require_a_stop(taught, replaced, check)

        manifest = self._write_networks(reader, data, folder)
        manifest = self._with_thresholds(manifest, check, taught)
        print(describe_check(check, manifest.threshold_of), end="\n\n")
        self._write_language(taught)
        self._warn_of_lost_signs(taught, replaced)
        return manifest

    def _find_and_show_crops(self, samples: list[Sample]) -> list[HandCrop]:
        """Return the crops to learn from, and write a sheet of them for the user to look over."""
        by_label = samples_by_label(samples)
        found = find_hand_crops(by_label, self._finder)
        crops = without_struck_out(found, self._struck_out)
        if found:
            sheet = _unused_path_beside(self._output, "crops", ".png")
            save_picture(sheet, draw_crop_sheet(found, self._struck_out))
            note(f"the crops are in {sheet}: --strike-out any that does not show its sign")
        require_enough_hands(by_label, crops)
        return crops

    def _test_crops(self, data: Dataset, crops: list[HandCrop]) -> list[HandCrop]:
        """Return the crops of the data's test split. Raises InputError unless it has a sign."""
        labels = {NONE, *self._start.known_labels, *(crop.label for crop in crops)}
        samples = [each for each in data.at(data.test) if each.label in labels]
        test_crops = find_hand_crops(samples_by_label(samples), self._finder)
        if all(crop.label == NONE for crop in test_crops):
            raise InputError(why_nothing_is_checked(crops, self._start.family.tree.labels))
        return test_crops

    def _plain_features(self, crops: list[HandCrop]) -> FeatureSet:
        return FeatureSet.compute(self._network, plain_inputs(crops, self._start.side))

    def _lesson(self, crops: list[HandCrop]) -> Lesson:
        """Return the features of augmented copies of the crops, and of what is rehearsed."""
        random = np.random.default_rng(self._recipe.seed)
        epochs = self._recipe.epochs or SETTINGS.usual_epochs
        effort = min(epochs / SETTINGS.usual_epochs, SETTINGS.max_effort)
        return Lesson(
            FeatureSet.compute(self._network, augmented_inputs(crops, self._start, effort, random)),
            rehearsed_features(self._start, self._network, effort, random),
            self._start.family,
        )

    def _write_networks(self, reader: TreeNetwork, data: Dataset, folder: Path) -> DiverManifest:
        """Write the new classifiers and copy the other networks. Return the model's manifest."""
        for name in _KEPT_FILES & self._base.files():
            shutil.copyfile(self._start.folder / name, folder / name)
        export_classifiers(reader, self._start.family.width, folder)
        assert self._base.hands
        hands = {"any_hand": True, "close_ups": data.side < CLOSE_UP_SIDE, "needs_colour": False}
        changes = {
            "tree": reader.tree,
            "labels": [*reader.tree.labels, *POSES],
            "figures": {},
            "hands": self._base.hands.model_copy(update=hands),
        }
        detector = copy_detector(self._start.folder, folder)
        return self._base.model_copy(update=changes).with_detector(detector)

    def _with_thresholds(
        self, manifest: DiverManifest, check: HeldOutCheck, taught: list[str]
    ) -> DiverManifest:
        """Return the manifest with the thresholds that the check calls for.

        Poor data must not switch off the signs that it lacks, so each of those gets a threshold of
        its own. A sign that stops the vehicle always keeps the starting model's lowest one.
        """
        assert manifest.hands
        min_threshold = min(map(self._base.threshold_of, self._base.labels))
        untaught = [each for each in manifest.labels if each not in (NONE, *taught)]
        threshold, by_sign = choose_thresholds(check.evaluation, min_threshold, untaught)
        by_sign |= dict.fromkeys(filter(is_stop, manifest.labels), min_threshold)
        hands = manifest.hands.model_copy(update={"thresholds": by_sign})
        manifest = calibrate_manifest(manifest, {manifest.precision: check.evaluation}, check.split)
        return manifest.model_copy(update={"threshold": threshold, "hands": hands})

    def _write_language(self, taught: list[str]) -> None:
        """Write a language file for the new signs, and warn of names that it cannot hold."""
        new_signs = [each for each in taught if each not in self._start.family.tree.labels]
        if valid := list(filter(is_valid_name, new_signs)):
            path = _unused_path_beside(self._output, "language", ".yaml")
            path.write_text(draft_language(valid, self._start.family.name.lower()), "utf-8")
            print(f"wrote {path}, which gives a meaning to {', '.join(valid)}")
        for sign in new_signs:
            if sign not in valid:
                warn(f"no language can name {sign!r}: rename it without spaces and commas")

    def _warn_of_lost_signs(self, taught: list[str], replaced: dict[str, str]) -> None:
        """Warn of each known sign that a taught one replaces, and if the stop sign is in doubt."""
        family = self._start.family
        for sign, replacement in replaced.items():
            warn(f"{replacement} looks like {family.name}'s {sign}, and takes its place")
        if family is CADDIAN and not any(map(is_stop, taught)):
            warn(
                "no `five` or `stop` was taught, so only a CADDIAN glove's open palm stops the "
                "vehicle"
            )


def _require_a_stop(taught: list[str], replaced: dict[str, str], check: HeldOutCheck) -> None:
    """Raise InputError if a taught sign would be mixed up with the one that stops the vehicle."""
    stops = list(filter(is_stop, taught)) or ["five"]
    alike = [*replaced.items(), *((each.sign, each.taken_for) for each in check.confusions)]
    for stop, other in chain.from_iterable(map(permutations, alike)):
        if stop in stops and other in taught and not is_stop(other):
            raise InputError(
                f"{other} looks like {stop}, the sign that stops the vehicle: give it another "
                "shape, or teach a sign named `stop` that looks different"
            )


def _unused_path_beside(output: Path, name: str, suffix: str) -> Path:
    """Return a path such as `OUTPUT.crops.png`, or `OUTPUT.crops-2.png` if that one is taken."""
    output = output.resolve()
    path, numbers = output.with_name(f"{output.name}.{name}{suffix}"), count(2)
    while path.exists():
        path = output.with_name(f"{output.name}.{name}-{next(numbers)}{suffix}")
    return path
