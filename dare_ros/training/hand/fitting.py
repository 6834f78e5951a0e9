"""The sign reader's training loop.

Besides the label, the features learn two more targets. The pose of a rendered hand's joints makes
them useful for signs that are taught later. The hand's place in its crop lets the node correct a
poor box.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from dare_ros.signs.tree import NONE
from dare_ros.training.hand.examples import Cut, varied, wide_crops_of
from dare_ros.training.hand.labelled_scenes import UNKNOWN_POSE, SceneSampler
from dare_ros.training.hand.networks import READER, READER_WIDTH, FramingRegressor
from dare_ros.training.network import TreeNetwork
from onboard_common.training.batch_loader import BatchLoader
from onboard_common.training.loop import Schedule, fast_precision, fit


@dataclass(frozen=True)
class ReaderSettings:
    """What the reader's batches hold, and how its losses are weighed."""

    # The latest wide crops that batches are drawn from. Raising it mixes better and takes memory.
    pool_size: int = 5000
    # Examples made from each wide crop, on average. Raising it is faster and less varied.
    uses_a_crop: int = 9
    # Scenes of `none` for each scene of a sign. Raising it trades false signs for misses.
    none_ratio: float = 0.8
    # Signs drawn twice as often, since every message has them and the mask hides them easily.
    doubled_signs: tuple[str, ...] = ("start_comm", "end_comm")
    # The share of each target that is spread over all labels. Raising it lowers the scores.
    label_smoothing: float = 0.01
    # The weights of the two further losses. Raising one favours it over the label.
    pose_weight: float = 4.0
    framing_weight: float = 4.0
    # The errors at which those losses turn from quadratic to linear.
    pose_beta: float = 0.5
    framing_beta: float = 0.05


SETTINGS = ReaderSettings()


@dataclass(frozen=True)
class ReaderJob:
    """One training run of the sign reader."""

    sampler: SceneSampler
    signs: Sequence[str]  # the labels to learn, besides `none`
    schedule: Schedule
    batch_size: int
    seed: int
    device: torch.device
    work: Path  # the folder for its checkpoint


class _Batches:
    """Makes each step's batch from a few new wide crops, and from a pool of recent ones."""

    def __init__(self, job: ReaderJob, labels: list[str]) -> None:
        self._job = job
        self._labels = labels
        self._pool: list[Cut] = []
        doubled = [sign for sign in job.signs if sign in SETTINGS.doubled_signs]
        nones = [NONE] * max(round(SETTINGS.none_ratio * len(job.signs)), 1)
        self._labels_to_draw = [*job.signs, *doubled, *nones]

    def __call__(self, step: int) -> list[Tensor]:
        """Return crops (N, side, side, 3), classes (N,), poses (N, 23) and framings (N, 3)."""
        job, side = self._job, READER.input_size
        random = np.random.default_rng([job.seed, 2, step])
        fresh: list[Cut] = []
        while len(fresh) < job.batch_size / SETTINGS.uses_a_crop:
            fresh += wide_crops_of(job.sampler(self._labels_to_draw, random), side, random)
        self._pool = [*self._pool[-SETTINGS.pool_size :], *fresh]
        reused = [self._pool[row] for row in random.integers(len(self._pool), size=job.batch_size)]

        examples = (varied(wide, side, random) for wide in [*fresh, *reused][: job.batch_size])
        crops, labels, poses, framings = zip(*examples, strict=True)
        classes = [self._labels.index(label) for label in labels]
        return [torch.from_numpy(np.array(column)) for column in (crops, classes, poses, framings)]


def masked_smooth_l1(predicted: Tensor, targets: Tensor, beta: float) -> Tensor:
    """Return the mean smooth L1 loss, in which NaN targets count as no error."""
    errors = smooth_l1_loss(predicted, targets.nan_to_num(), reduction="none", beta=beta)
    return (errors * targets.isfinite()).mean()


def train_reader(reader: TreeNetwork, job: ReaderJob) -> FramingRegressor:
    """Train the reader in place, and return the framing regressor that was trained with it."""
    device = job.device
    batch_at = BatchLoader(_Batches(job, reader.tree.labels), job.schedule.steps, device)
    pose_regressor = nn.Linear(READER_WIDTH, len(UNKNOWN_POSE))
    framing_regressor = FramingRegressor()
    networks = nn.ModuleList([reader, pose_regressor, framing_regressor])
    networks.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        crops, classes, poses, framings = (each.to(device) for each in batch_at(step))
        with fast_precision(device):
            features = reader.extractor(crops).float()
        label_loss = cross_entropy(
            reader.log_probabilities(features), classes, label_smoothing=SETTINGS.label_smoothing
        )
        pose_loss = masked_smooth_l1(pose_regressor(features), poses, SETTINGS.pose_beta)
        framing_loss = masked_smooth_l1(
            framing_regressor(features), framings, SETTINGS.framing_beta
        )
        return (
            label_loss + SETTINGS.pose_weight * pose_loss + SETTINGS.framing_weight * framing_loss
        )

    fit(networks, loss_at, job.schedule, "training the reader", job.work / "reader.pt")
    networks.cpu()
    return framing_regressor
