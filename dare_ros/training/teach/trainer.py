"""The steps of `dare train --from`: find the hands, fit new classifiers, and check them."""

import shutil
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch

from dare_ros.divers.detector import DetectorRecord, DiverDetector
from dare_ros.signs.close_ups import CLOSE_UP_SIDE
from dare_ros.signs.hand_features import HandFeatures
from dare_ros.signs.manifest import (
    DETECTOR_FILE,
    FEATURES_FILE,
    FRAMING_FILE,
    DiverManifest,
    HandsRecord,
    head_file,
)
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES, Tree
from dare_ros.signs.tree_networks import TreeNetworks
from dare_ros.training.calibration import calibrate_manifest
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.divers.export import copy_detector
from dare_ros.training.hand.examples import window_margin
from dare_ros.training.hand.model import hand_tree, load_hand_manifest, load_reader
from dare_ros.training.hand.networks import READER_WIDTH, for_both_views
from dare_ros.training.network import TreeNetwork
from dare_ros.training.recipe import Recipe
from dare_ros.training.teach.check import (
    HeldOutCheck,
    check_on_test_split,
    choose_thresholds,
    cross_validate,
    describe_check,
    replaced_signs,
)
from dare_ros.training.teach.classifiers import (
    SETTINGS,
    FeatureSet,
    augmented_inputs,
    fit_classifiers,
    plain_inputs,
    rendered_inputs,
)
from dare_ros.training.teach.hand_crops import (
    HandCrop,
    HandFinder,
    draw_crop_sheet,
    find_hand_crops,
)
from dare_ros.training.teach.language_draft import draft_language, is_stop, is_valid_name
from onboard_common.errors import InputError
from onboard_common.images.recording import save_picture
from onboard_common.progress import note, warn
from onboard_common.training.export import export_onnx


class TeachingTrainer:
    """The `Trainer` that adds signs to the hand model in the folder `start`.

    It also writes a sheet of the crops and a draft of a language file, beside the folder `output`.
    """

    def __init__(self, recipe: Recipe, start: Path, output: Path) -> None:
        self._recipe = recipe
        self._start = start
        self._output = output
        self._base = load_hand_manifest(start)
        self._side = self._base.architecture.input_size
        self._caddian_labels = [
            each for each in self._base.tree.labels if each in PAPER_TREE.labels
        ]
        self.credits = self._base.credits
        self.identity: object = (recipe.identity(), self._base)

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        """Teach the data's signs, write the model into `folder`, and print its accuracy."""
        detector, hands = self._copy_fixed_networks(folder), self._hands_record(data)
        networks = TreeNetworks(self._start, self._base)
        finder = self._hand_finder(networks, detector, hands, folder)
        crops = self._find_and_show_crops(data.at(data.trainable), finder)
        taught = list(dict.fromkeys(crop.label for crop in crops if crop.label != NONE))

        start = self._starting_reader(taught)
        plain, augmented, renders = self._compute_features(networks, crops)
        reader = fit_classifiers(start, augmented, renders)
        _export_classifiers(reader, folder)
        manifest = self._manifest(reader.tree, detector, hands)

        check = cross_validate(start, crops, plain, augmented, renders)
        check = check or self._check_on_test_split(reader, data, finder, networks)
        if check:
            manifest = self._with_thresholds(manifest, check, taught)
            print(describe_check(check, manifest.threshold_of), end="\n\n")
        else:
            note("a sign was shown only once, so nothing is checked")
        self._write_language(taught)
        _warn_of_lost_signs(taught, replaced_signs(start, plain))
        return manifest

    def _copy_fixed_networks(self, folder: Path) -> DetectorRecord:
        """Copy the networks that teaching leaves as they are, and return the detector's record."""
        for name in {FEATURES_FILE, FRAMING_FILE} & self._base.files():
            shutil.copy(self._start / name, folder)
        return copy_detector(self._start, folder)

    def _hands_record(self, data: Dataset) -> HandsRecord:
        return HandsRecord(
            margin=round(window_margin(self._side), 4),
            paired=self._base.hands.paired if self._base.hands else (),
            any_hand=True,
            close_ups=data.side < CLOSE_UP_SIDE,
            reframes=FRAMING_FILE in self._base.files(),
        )

    def _hand_finder(
        self, networks: TreeNetworks, detector: DetectorRecord, hands: HandsRecord, folder: Path
    ) -> HandFinder:
        return HandFinder(
            detector=DiverDetector(folder / DETECTOR_FILE, detector),
            features=HandFeatures(networks.features, self._side, folder, hands),
            read=lambda features: networks.predict(features).label,
            side=self._side,
        )

    def _find_and_show_crops(self, samples: list[Sample], finder: HandFinder) -> list[HandCrop]:
        """Return the crops to learn from, and write a sheet of them for the user to look over."""
        crops = find_hand_crops(samples, finder)
        found = {NONE, *POSES, *(crop.label for crop in crops)}
        if lost := {sample.label for sample in samples} - found:
            raise InputError(f"no hand is found for {', '.join(sorted(lost))}: give hand boxes")
        if not crops:
            raise InputError("the data holds no hand to learn from")
        sheet = _unused_path_beside(self._output, "crops", ".png")
        save_picture(sheet, draw_crop_sheet(crops))
        note(f"the crops that it learns from are in {sheet}: each should show its sign")
        return crops

    def _starting_reader(self, taught: list[str]) -> TreeNetwork:
        """Return the starting model, with a tree of its CADDIAN signs and the taught ones."""
        signs = [each for each in dict.fromkeys(taught + self._caddian_labels) if each != NONE]
        torch.manual_seed(self._recipe.seed)
        return load_reader(hand_tree(signs), self._start)

    def _compute_features(
        self, networks: TreeNetworks, crops: list[HandCrop]
    ) -> tuple[FeatureSet, FeatureSet, FeatureSet]:
        """Return the features of the crops as they are, of augmented copies, and of renders."""
        random = np.random.default_rng(self._recipe.seed)
        epochs = self._recipe.epochs or SETTINGS.usual_epochs
        effort = min(epochs / SETTINGS.usual_epochs, SETTINGS.max_effort)
        features_of = partial(FeatureSet.compute, networks.features)
        return (
            features_of(plain_inputs(crops, self._side)),
            features_of(augmented_inputs(crops, self._side, effort, random)),
            features_of(rendered_inputs(self._caddian_labels, self._side, effort, random)),
        )

    def _manifest(self, tree: Tree, detector: DetectorRecord, hands: HandsRecord) -> DiverManifest:
        """Return the starting model's manifest with the new tree, in the current format."""
        changes = {
            "tree": tree,
            "labels": [*tree.labels, *POSES],
            "figures": {},
            "detector": detector,
            "hands": hands,
        }
        return DiverManifest(**self._base.model_dump(exclude={"format_version"}) | changes)

    def _check_on_test_split(
        self, reader: TreeNetwork, data: Dataset, finder: HandFinder, networks: TreeNetworks
    ) -> HeldOutCheck | None:
        """Check the model on the data's test split. Return None if no hand is found there."""
        samples = [each for each in data.at(data.test) if each.label in reader.tree.labels]
        if not (crops := find_hand_crops(samples, finder)):
            return None
        plain = FeatureSet.compute(networks.features, plain_inputs(crops, self._side))
        return check_on_test_split(reader, crops, plain)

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
        new_signs = [each for each in taught if each not in PAPER_TREE.labels]
        if valid := list(filter(is_valid_name, new_signs)):
            path = _unused_path_beside(self._output, "language", ".yaml")
            path.write_text(draft_language(valid), "utf-8")
            print(f"wrote {path}, which gives a meaning to {', '.join(valid)}")
        for sign in new_signs:
            if sign not in valid:
                warn(f"no language can name {sign!r}: rename it without spaces and commas")


def _export_classifiers(reader: TreeNetwork, folder: Path) -> None:
    for node in reader.tree.nodes():
        network = torch.nn.Sequential(
            for_both_views(reader.classifier_of(node)), torch.nn.Softmax(1)
        )
        export_onnx(network, (2 * READER_WIDTH,), folder / head_file(node))


def _unused_path_beside(output: Path, name: str, suffix: str) -> Path:
    """Return a path such as `OUTPUT.crops.png`, or `OUTPUT.crops-2.png` if that one is taken."""
    output = output.resolve()
    path, numbers = output.with_name(f"{output.name}.{name}{suffix}"), count(2)
    while path.exists():
        path = output.with_name(f"{output.name}.{name}-{next(numbers)}{suffix}")
    return path


def _warn_of_lost_signs(taught: list[str], replaced: dict[str, str]) -> None:
    """Warn of each CADDIAN sign that a taught one replaces, and if no stop sign was taught."""
    for sign, replacement in replaced.items():
        warn(f"{replacement} looks like CADDIAN's {sign}, and takes its place")
    if not any(map(is_stop, taught)):
        what = "nothing" if any(map(is_stop, replaced)) else "only a CADDIAN glove's open palm"
        warn(f"no `five` or `stop` was taught, so {what} stops the vehicle")
