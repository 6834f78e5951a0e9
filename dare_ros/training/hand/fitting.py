"""Train the sign reader on a stream of moments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from dare_ros.signs.tree import NONE
from dare_ros.simulation.signs import Random
from dare_ros.training.hand.examples import Example, crop_examples
from dare_ros.training.hand.moments import SHAPE_UNKNOWN, Source
from dare_ros.training.hand.networks import READER, READER_WIDTH
from dare_ros.training.whole_frame.finetune import TreeNetwork
from onboard_common.training.loop import Schedule, fast_precision, fit

BATCH = 32
STEPS_A_BLOCK = 16
SMOOTHING = 0.01
NONE_A_SIGN = 0.6
SHAPE_WEIGHT = 3.0


@dataclass(frozen=True)
class Course:
    source: Source
    signs: Sequence[str]
    schedule: Schedule
    seed: int
    device: torch.device
    work: Path


def _batches(
    make: Callable[[Random], list[Example]], seed: Sequence[int]
) -> Callable[[int], list[Example]]:
    """A step's batch depends on its number alone, so that a resumed run goes on as it would have.

    Examples are shuffled within a block of steps, which parts those of one moment.
    """

    @lru_cache(maxsize=1)
    def block(number: int) -> list[Example]:
        random = np.random.default_rng([*seed, number])
        examples: list[Example] = []
        while len(examples) < BATCH * STEPS_A_BLOCK:
            examples += make(random)
        return [examples[index] for index in random.permutation(len(examples))]

    return lambda step: block(step // STEPS_A_BLOCK)[step % STEPS_A_BLOCK * BATCH :][:BATCH]


def train_reader(network: TreeNetwork, course: Course) -> None:
    """The features also learn each rendered hand's joints, which fits them for signs to come."""
    labels, device = network.tree.labels, course.device
    drawn = [*course.signs, *[NONE] * max(round(NONE_A_SIGN * len(course.signs)), 1)]
    batch_at = _batches(
        lambda random: crop_examples(course.source(drawn, random), READER.input_size, random),
        (course.seed, 2),
    )
    joints = nn.Linear(READER_WIDTH, len(SHAPE_UNKNOWN))
    trained = nn.ModuleList([network, joints])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        crops, truth, shapes = zip(*batch_at(step), strict=True)
        with fast_precision(device):
            features = network.extractor(torch.from_numpy(np.stack(crops)).to(device)).float()
        classes = torch.tensor([labels.index(each) for each in truth], device=device)
        wanted = torch.from_numpy(np.stack(shapes)).to(device)
        errors = smooth_l1_loss(joints(features), wanted.nan_to_num(), reduction="none", beta=0.5)
        misread = cross_entropy(network.leaves(features), classes, label_smoothing=SMOOTHING)
        return misread + SHAPE_WEIGHT * (errors * wanted.isfinite()).mean()

    fit(trained, loss_at, course.schedule, "training the reader", course.work / "reader.pt")
    network.cpu()
