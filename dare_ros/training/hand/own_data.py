"""A hand model from a user's data: from its hand boxes, or by adapting another hand model."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from dare_ros.signs.locator import Locator
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES
from dare_ros.training.calibration import (
    HELD_BACK,
    MAX_TO_CALIBRATE,
    calibrated,
    evenly_spaced,
    predict,
)
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.data.splits import hold_back
from dare_ros.training.hand.fitting import BATCH, Course, train_locator, train_reader
from dare_ros.training.hand.model import HandModel, hand_tree, load_hand_manifest
from dare_ros.training.hand.moments import Source, filmed, regions, rendered
from dare_ros.training.hand.networks import BACKBONE_CREDITS
from dare_ros.training.recipe import Recipe
from onboard_common.errors import InputError
from onboard_common.progress import note, track
from onboard_common.training.loop import Schedule, find_device

EPOCHS, FEWEST_STEPS = 10, 400
# For the reader and the locator. Adapted networks have no batch norms, and must move gently.
NEW_RATES, ADAPTING_RATES = (1e-3, 3e-3), (1e-4, 5e-5)
# In adapting, the heads first learn alone: a new sign's would spoil the features.
HEADS_RATE, HEADS_SHARE = 3e-3, 0.5
OWN_BOOST = 4
OWN_SHARE = 0.5  # the rest is rendered, so that an adapted model forgets little


def _is_sign(label: str) -> bool:
    return label not in (NONE, *POSES)


def _located(samples: list[Sample], start: Path) -> list[Sample]:
    """Where the data has no box, the starting model's locator gives one."""
    record = load_hand_manifest(start).locator
    assert record
    locator = Locator(start, record)
    located = []
    for sample in track(samples, "finding hands"):
        if not sample.hands[0] and sample.label not in POSES:
            found, _ = locator(sample.left.read().bgr())
            count = 2 if sample.label in record.paired else 1
            sample = replace(sample, hands=(tuple(map(tuple, found.xyxy[:count].tolist())), ()))
        located.append(sample)
    return located


def _with_hands(samples: list[Sample], advice: str) -> list[Sample]:
    kept = [sample for sample in samples if sample.hands[0] or not _is_sign(sample.label)]
    if lost := {sample.label for sample in samples} - {sample.label for sample in kept}:
        raise InputError(f"no hand box for {', '.join(sorted(lost))}: {advice}")
    if len(kept) < len(samples):
        note(f"left out {len(samples) - len(kept)} samples of signs with no hand box")
    return kept


def _held_apart(samples: list[Sample], sign: str) -> bool:
    counts = [len(regions(sample.hands[0])) for sample in samples if sample.label == sign]
    return sum(counts) > 1.8 * len(counts)


def _held_back(data: Dataset) -> tuple[list[Sample], list[Sample]]:
    rows, held = hold_back(data, data.trainable)
    return data.at(rows), evenly_spaced(data.at(held), MAX_TO_CALIBRATE)


def _course(
    recipe: Recipe, model: HandModel, samples: list[Sample], source: Source, work: Path
) -> Callable[[float, str, float], Course]:
    """Makes the course of a stage, from its learning rate, name and share of the usual steps."""
    steps = math.ceil((recipe.epochs or EPOCHS) * len(samples) / BATCH)
    steps = steps if recipe.epochs else max(steps, FEWEST_STEPS)
    # A few signs of the data's own come more often; much more, and they would be seen everywhere.
    own = [sign for sign in model.signs if any(sample.label == sign for sample in samples)]
    drawn = model.signs + own * (min(len(model.signs) // max(len(own), 1), OWN_BOOST) - 1)

    def course(rate: float, stage: str, share: float) -> Course:
        (work / stage).mkdir(exist_ok=True)
        schedule, device = Schedule(math.ceil(share * steps), rate), find_device(recipe.device)
        return Course(source, drawn, schedule, recipe.seed, device, work / stage)

    return course


def _measured(manifest: DiverManifest, folder: Path, held: list[Sample]) -> DiverManifest:
    if not held:
        note("too few runs to hold any back honestly: nothing is measured")
        return manifest
    return calibrated(manifest, {manifest.precision: predict(folder, held)}, HELD_BACK)


class NewHandTrainer:
    """From ImageNet weights and the data's hand boxes."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.credits = BACKBONE_CREDITS
        self.identity: object = (recipe.identity(), "hands")

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        samples, held = _held_back(data)
        labels = list(dict.fromkeys(sample.label for sample in samples))
        signs = list(filter(_is_sign, labels))
        if not signs:
            raise InputError("the data holds no sign to train on")
        samples = _with_hands(samples, "use CADDY's `roi left` column, or --from default")
        paired = [sign for sign in signs if _held_apart(samples, sign)]
        poses = [pose for pose in POSES if pose in labels]
        torch.manual_seed(self._recipe.seed)
        model, source = HandModel.new(hand_tree(PAPER_TREE, signs), poses, paired), filmed(samples)
        course = _course(self._recipe, model, samples, source, work)
        train_reader(model.reader, course(NEW_RATES[0], "whole", 1))
        train_locator(model.locator, model.record, course(NEW_RATES[1], "whole", 1))
        return _measured(model.export(source, folder, work), folder, held)


class AdaptingTrainer:
    """From another hand model, whose CADDIAN signs renders keep alive."""

    def __init__(self, recipe: Recipe, start: Path) -> None:
        self._recipe, self._start, self._base = recipe, start, load_hand_manifest(start)
        self.credits = self._base.credits
        self.identity: object = (recipe.identity(), self._base)

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        base, (samples, held) = self._base, _held_back(data)
        assert base.locator
        labels = [sample.label for sample in samples]
        labels += [label for label in base.labels if label in PAPER_TREE.labels]
        samples = _with_hands(
            _located(samples, self._start), "the starting model finds no hand there"
        )
        tree = hand_tree(base.tree, list(filter(_is_sign, dict.fromkeys(labels))))
        torch.manual_seed(self._recipe.seed)
        model = HandModel.new(tree, base.locator.labels[1:], base.locator.paired, False)
        model.take_weights(self._start)
        samples = [each for each in samples if each.label in (*tree.labels, *base.locator.labels)]
        source = filmed(samples, rendered([]), OWN_SHARE)
        course = _course(self._recipe, model, samples, source, work)
        learning = [each for each in model.reader.extractor.parameters() if each.requires_grad]
        model.reader.extractor.requires_grad_(False)
        train_reader(model.reader, course(HEADS_RATE, "heads", HEADS_SHARE))
        for weight in learning:
            weight.requires_grad_(True)
        train_reader(model.reader, course(ADAPTING_RATES[0], "whole", 1))
        train_locator(model.locator, model.record, course(ADAPTING_RATES[1], "whole", 0.5))
        return _measured(model.export(source, folder, work), folder, held)
