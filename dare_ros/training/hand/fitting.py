"""Train the sign reader on a stream of moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from dare_ros.signs.tree import NONE
from dare_ros.training.hand.examples import Cut, cuts_of, varied
from dare_ros.training.hand.moments import SHAPE_UNKNOWN, Source
from dare_ros.training.hand.networks import READER, READER_WIDTH, FramingHead
from dare_ros.training.whole_frame.finetune import TreeNetwork
from onboard_common.training.batch_loader import BatchLoader
from onboard_common.training.loop import Schedule, fast_precision, fit

POOL, USES = 5000, 9  # a cut costs far more to make than to vary
SMOOTHING = 0.01
NONE_A_SIGN = 0.8
DRAWN_TWICE = ("start_comm", "end_comm")  # every message has them, and the mask hides them easily
SHAPE_WEIGHT, FRAMING_WEIGHT = 4.0, 4.0


@dataclass(frozen=True)
class Course:
    source: Source
    signs: Sequence[str]
    schedule: Schedule
    batch: int
    seed: int
    device: torch.device
    work: Path


class _Batches:
    """Each has some new cuts, and the rest from the latest POOL."""

    def __init__(self, course: Course, labels: list[str]) -> None:
        self._course, self._labels, self._pool = course, labels, list[Cut]()
        signs = [*course.signs, *(each for each in course.signs if each in DRAWN_TWICE)]
        self._drawn = [*signs, *[NONE] * max(round(NONE_A_SIGN * len(course.signs)), 1)]

    def __call__(self, step: int) -> list[Tensor]:
        course, side, cuts = self._course, READER.input_size, list[Cut]()
        random = np.random.default_rng([course.seed, 2, step])
        while len(cuts) < course.batch / USES:
            cuts += cuts_of(course.source(self._drawn, random), side, random)
        self._pool = pool = [*self._pool[-POOL:], *cuts]
        cuts += [pool[row] for row in random.integers(len(pool), size=course.batch)]
        examples = (varied(cut, side, random) for cut in cuts[: course.batch])
        crops, labels, shapes, framings = zip(*examples, strict=True)
        columns = crops, [*map(self._labels.index, labels)], shapes, framings
        return [torch.from_numpy(np.array(column)) for column in columns]


def _error(guesses: Tensor, wanted: Tensor, beta: float) -> Tensor:
    """Of those that are known."""
    errors = smooth_l1_loss(guesses, wanted.nan_to_num(), reduction="none", beta=beta)
    return (errors * wanted.isfinite()).mean()


def train_reader(network: TreeNetwork, course: Course) -> FramingHead:
    """The features also learn each rendered hand's joints, which fits them for signs to come."""
    device = course.device
    batch_at = BatchLoader(_Batches(course, network.tree.labels), course.schedule.steps, device)
    joints, framing = nn.Linear(READER_WIDTH, len(SHAPE_UNKNOWN)), FramingHead()
    trained = nn.ModuleList([network, joints, framing])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        crops, classes, shapes, framings = (each.to(device) for each in batch_at(step))
        with fast_precision(device):
            features = network.extractor(crops).float()
        return (
            cross_entropy(network.leaves(features), classes, label_smoothing=SMOOTHING)
            + SHAPE_WEIGHT * _error(joints(features), shapes, 0.5)
            + FRAMING_WEIGHT * _error(framing(features), framings, 0.05)
        )

    fit(trained, loss_at, course.schedule, "training the reader", course.work / "reader.pt")
    trained.cpu()
    return framing
