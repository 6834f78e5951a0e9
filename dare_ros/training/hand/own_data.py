"""A hand model from a user's data: from its hand boxes, or by adapting another hand model."""

import math
from dataclasses import replace
from pathlib import Path

import torch

from dare_ros.signs.locator import Locator
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.data.splits import hold_back
from dare_ros.training.hand.fitting import BATCH, Course, train_locator, train_reader
from dare_ros.training.hand.model import HandModel, hand_tree, load_hand_manifest
from dare_ros.training.hand.shots import filmed, regions, rendered
from dare_ros.training.recipe import Recipe
from dare_ros.training.whole_frame.train import MAX_TO_CALIBRATE, ask, calibrated_threshold, spread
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


def train_hand_model(
    recipe: Recipe, start: Path | None, data: Dataset, folder: Path, work: Path
) -> DiverManifest:
    rows, held_rows = hold_back(data, data.trainable)
    samples, held = data.at(rows), spread(data.at(held_rows), MAX_TO_CALIBRATE)
    labels = list(dict.fromkeys(sample.label for sample in samples))
    torch.manual_seed(recipe.seed)
    if start:
        base = load_hand_manifest(start)
        assert base.locator
        samples = _with_hands(_located(samples, start), "the starting model finds no hand there")
        labels += [label for label in base.labels if label in PAPER_TREE.labels]
        tree = hand_tree(base.tree, list(filter(_is_sign, dict.fromkeys(labels))))
        model = HandModel.new(tree, base.locator.labels[1:], base.locator.paired, False)
        model.take_weights(start)
        samples = [each for each in samples if each.label in (*tree.labels, *base.locator.labels)]
        source, rates = filmed(samples, rendered([]), OWN_SHARE), ADAPTING_RATES
    else:
        signs = list(filter(_is_sign, labels))
        if not signs:
            raise InputError("the data holds no sign to train on")
        samples = _with_hands(samples, "use CADDY's `roi left` column, or --from default")
        paired = [sign for sign in signs if _held_apart(samples, sign)]
        poses = [pose for pose in POSES if pose in labels]
        model = HandModel.new(hand_tree(PAPER_TREE, signs), poses, paired)
        source, rates = filmed(samples), NEW_RATES
    steps = math.ceil((recipe.epochs or EPOCHS) * len(samples) / BATCH)
    steps = steps if recipe.epochs else max(steps, FEWEST_STEPS)
    # A few signs of the data's own come more often; much more, and they would be seen everywhere.
    own = [sign for sign in model.signs if any(sample.label == sign for sample in samples)]
    drawn = model.signs + own * (min(len(model.signs) // max(len(own), 1), OWN_BOOST) - 1)

    def course(rate: float, stage: str, share: float = 1) -> Course:
        (work / stage).mkdir(exist_ok=True)
        schedule = Schedule(math.ceil(share * steps), rate)
        return Course(
            source, drawn, schedule, recipe.seed, find_device(recipe.device), work / stage
        )

    if start:
        learning = [
            weight for weight in model.reader.extractor.parameters() if weight.requires_grad
        ]
        model.reader.extractor.requires_grad_(False)
        train_reader(model.reader, course(HEADS_RATE, "heads", HEADS_SHARE))
        for weight in learning:
            weight.requires_grad_(True)
    train_reader(model.reader, course(rates[0], "whole"))
    train_locator(model.locator, model.record, course(rates[1], "whole", 0.5 if start else 1))
    manifest = model.export(source, folder, work)
    if not held:
        note("too few runs to hold any back honestly: nothing is measured")
        return manifest
    answers = ask(folder, held)
    figures = {
        "split": "whole runs held back from the training data; they set the threshold",
        "samples": len(held),
        "accuracy_int8": round(answers.accuracy, 4),
    }
    threshold = calibrated_threshold(answers.leaves, [sample.label for sample in held])
    return manifest.model_copy(update={"threshold": threshold, "figures": {"held_back": figures}})
