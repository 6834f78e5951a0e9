"""Train a new sign reader on a user's hand boxes, as `dare train --hands` does."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch

from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.models import DEFAULT_MODEL
from dare_ros.signs.tree import NONE, POSES
from dare_ros.training.calibration import (
    HELD_BACK_RUNS,
    THRESHOLDS,
    calibrate_manifest,
    evaluate_model,
    evenly_spaced,
)
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.data.splits import hold_back
from dare_ros.training.divers.export import copy_detector
from dare_ros.training.hand.fitting import ReaderJob, train_reader
from dare_ros.training.hand.labelled_scenes import recorded_sampler, regions
from dare_ros.training.hand.model import export_reader, hand_tree, new_reader
from dare_ros.training.recipe import Recipe
from onboard_common.errors import InputError
from onboard_common.models.folder import load_manifest
from onboard_common.progress import note
from onboard_common.training.loop import Schedule, find_device


@dataclass(frozen=True)
class NewReaderSettings:
    """The hyperparameters of a reader that is trained on a user's data."""

    # Passes over the data, without --epochs. Raising it trains longer.
    epochs: float = 10
    # The fewest steps, without --epochs. Raising it trains longer on small data sets.
    min_steps: int = 400
    # Raising it learns faster and less steadily.
    learning_rate: float = 1e-3
    # Crops in a batch. Raising it gives fewer and steadier steps.
    batch_size: int = 32
    # The mean count of separate hand boxes above which a sign needs both hands.
    # Raising it lets more two-handed signs be accepted from one hand.
    min_boxes_of_paired_sign: float = 1.8


SETTINGS = NewReaderSettings()


class NewHandTrainer:
    """The `Trainer` of a new reader, from ImageNet weights. The model gets the shipped detector."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.credits = load_manifest(DEFAULT_MODEL, DiverManifest).credits
        self.identity: object = (recipe.identity(), "hands")

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        """Train the reader, export it into `folder`, and set its threshold on held-back runs."""
        rows, held_rows = hold_back(data, data.trainable)
        manifest = self._train_and_export(_drop_signs_without_boxes(data.at(rows)), folder, work)
        if not len(held_rows):
            note("too few runs to hold any back honestly: nothing is measured")
            return manifest
        evaluation = evaluate_model(
            folder, evenly_spaced(data.at(held_rows), THRESHOLDS.max_samples)
        )
        return calibrate_manifest(manifest, {manifest.precision: evaluation}, HELD_BACK_RUNS)

    def _train_and_export(self, samples: list[Sample], folder: Path, work: Path) -> DiverManifest:
        signs = list(filter(_is_sign, dict.fromkeys(sample.label for sample in samples)))
        if not signs:
            raise InputError("the data holds no sign to train on")
        seed, device = self._recipe.seed, find_device(self._recipe.device)
        torch.manual_seed(seed)
        reader, sampler = new_reader(hand_tree(signs)), recorded_sampler(samples)
        schedule = self._schedule(len(samples))
        job = ReaderJob(sampler, signs, schedule, SETTINGS.batch_size, seed, device, work)
        framing = train_reader(reader, job)
        paired = [sign for sign in signs if _is_paired(sign, samples)]
        detector = copy_detector(DEFAULT_MODEL, folder)
        return export_reader(
            reader, framing, detector, paired, sampler, folder, work, any_hand=True
        )

    def _schedule(self, sample_count: int) -> Schedule:
        epochs = self._recipe.epochs
        steps = math.ceil((epochs or SETTINGS.epochs) * sample_count / SETTINGS.batch_size)
        return Schedule(steps if epochs else max(steps, SETTINGS.min_steps), SETTINGS.learning_rate)


def _is_sign(label: str) -> bool:
    return label not in (NONE, *POSES)


def _drop_signs_without_boxes(samples: list[Sample]) -> list[Sample]:
    """Return the samples that the reader can learn from. Raises InputError if a sign has none."""
    kept = [sample for sample in samples if sample.hands[0] or not _is_sign(sample.label)]
    if lost := {sample.label for sample in samples} - {sample.label for sample in kept}:
        raise InputError(
            f"no hand box for {', '.join(sorted(lost))}: give hand boxes, or use --from default"
        )
    if len(kept) < len(samples):
        note(f"left out {len(samples) - len(kept)} samples of signs with no hand box")
    return kept


def _is_paired(sign: str, samples: list[Sample]) -> bool:
    """Return whether nearly all samples of the sign show it with two hands that do not touch."""
    box_counts = [len(regions(sample.hands[0])) for sample in samples if sample.label == sign]
    return sum(box_counts) > SETTINGS.min_boxes_of_paired_sign * len(box_counts)
