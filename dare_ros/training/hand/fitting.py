"""Train the hand model's locator and its reader, each on a stream of moments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from dare_ros.signs.locator import STRIDE
from dare_ros.signs.manifest import LocatorRecord
from dare_ros.signs.tree import NONE
from dare_ros.simulation.signs import Random
from dare_ros.training.hand.examples import crop_examples, frame_examples
from dare_ros.training.hand.moments import Source
from dare_ros.training.hand.networks import READER, LocatorNetwork
from dare_ros.training.whole_frame.finetune import TreeNetwork
from onboard_common.arrays import Array
from onboard_common.training.detection.heatmaps import BOX, HEAT, heatmap_targets
from onboard_common.training.detection.labels import as_objects
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.losses import quality_focal_loss

BATCH = 32
STEPS_A_BLOCK = 16
SMOOTHING = 0.02
ExampleT = TypeVar("ExampleT")


@dataclass(frozen=True)
class Course:
    source: Source
    signs: Sequence[str]
    schedule: Schedule
    seed: int
    device: torch.device
    work: Path


def _batches(
    make: Callable[[Random], list[ExampleT]], seed: Sequence[int]
) -> Callable[[int], list[ExampleT]]:
    """A step's batch depends on its number alone, so that a resumed run goes on as it would have.

    Examples are shuffled within a block of steps, which parts those of one moment.
    """

    @lru_cache(maxsize=1)
    def block(number: int) -> list[ExampleT]:
        random = np.random.default_rng([*seed, number])
        examples: list[ExampleT] = []
        while len(examples) < BATCH * STEPS_A_BLOCK:
            examples += make(random)
        return [examples[index] for index in random.permutation(len(examples))]

    return lambda step: block(step // STEPS_A_BLOCK)[step % STEPS_A_BLOCK * BATCH :][:BATCH]


def _cell_targets(boxes: Array, record: LocatorRecord) -> Array:
    """(5, cells): each cell's heat, and the box in pixels that it sees."""
    shape = (record.height // STRIDE, record.width // STRIDE, 1)
    cells = heatmap_targets(as_objects(boxes, 0), shape, STRIDE, spread=0.2, min_heat=0.01)
    cells = cells.reshape(-1, cells.shape[-1]).T
    return np.vstack([cells[HEAT], STRIDE * cells[BOX]])


def train_locator(network: LocatorNetwork, record: LocatorRecord, course: Course) -> None:
    size, device = (record.width, record.height), course.device
    labels = [*course.signs, *record.labels * max(len(course.signs) // 8, 1)]
    labels += [NONE] * (len(course.signs) // 4)
    batch_at = _batches(
        lambda random: frame_examples(course.source(labels, random), size, random), (course.seed, 1)
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        pictures, true_boxes, scenes = zip(*batch_at(step), strict=True)
        with fast_precision(device):
            heat, boxes, scene = network.parts(torch.from_numpy(np.stack(pictures)).to(device))
        targets = torch.tensor(np.stack([_cell_targets(each, record) for each in true_boxes]))
        true_heat, corners = targets[:, 0].to(device), targets[:, 1:].to(device)
        lengths = (corners[:, 2:] - corners[:, :2]).mean(1).clamp(min=1)
        weights = true_heat * (true_heat > 0.2)
        misplaced = ((boxes - corners).abs().mean(1) / lengths * weights).sum()
        classes = torch.tensor([record.labels.index(each) for each in scenes], device=device)
        return (
            quality_focal_loss(heat, true_heat).sum() / BATCH
            + 5 * misplaced / weights.sum().clamp(min=1)
            + cross_entropy(scene, classes, label_smoothing=SMOOTHING / 2)
        )

    fit(network, loss_at, course.schedule, "training the locator", course.work / "locator.pt")
    network.cpu()


def train_reader(network: TreeNetwork, course: Course) -> None:
    labels, device = network.tree.labels, course.device
    drawn = [*course.signs, *[NONE] * max(len(course.signs) // 3, 1)]
    batch_at = _batches(
        lambda random: crop_examples(course.source(drawn, random), READER.input_size, random),
        (course.seed, 2),
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        crops, truth = zip(*batch_at(step), strict=True)
        with fast_precision(device):
            log_probabilities = network(torch.from_numpy(np.stack(crops)[:, None]).to(device))
        classes = torch.tensor([labels.index(each) for each in truth], device=device)
        return cross_entropy(log_probabilities, classes, label_smoothing=SMOOTHING)

    fit(network, loss_at, course.schedule, "training the reader", course.work / "reader.pt")
    network.cpu()
