"""The markings network that runs on the robot, and its training."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from nao_detector_ros.markings.found import MARK_KINDS
from nao_detector_ros.markings.grid import CHANNELS, INPUT_SIZE, SCANLINE_CHANNELS
from nao_detector_ros.training.markings.pictures import MarkedPicture
from nao_detector_ros.training.markings.targets import Targets, markings_loss, targets_of
from nao_detector_ros.training.networks.layers import Standardise
from nao_detector_ros.training.networks.proposer import Context
from nao_detector_ros.training.networks.quantisation import export_int8
from onboard_common.arrays import Array
from onboard_common.training.detection.degradation import degrade, shift_colours
from onboard_common.training.detection.heatmaps import heatmap_layer
from onboard_common.training.layers import Residual, convolution
from onboard_common.training.loop import Schedule, fast_dtype, fast_precision, fit

Draw = Callable[[np.random.Generator], MarkedPicture]


@dataclass(frozen=True)
class StudentSettings:
    """How the student trains."""

    batch: int = 12
    learning_rate: float = 6e-3
    # Making an example costs more than learning from it, so the latest ones are kept and are shown
    # several times in different light. Raising either number gives more variety.
    kept_examples: int = 3000
    new_examples_a_step: int = 2
    min_examples: int = 400  # until there are so many, a whole batch is made for each step
    recolour_chance: float = 0.3
    grey_chance: float = 0.04
    calibration_thumbnails: int = 96  # the most that set the ranges of the int8 activations


SETTINGS = StudentSettings()


class MarkingsNetwork(nn.Module):
    """Maps thumbnails (N, 3, 240, 320) to the grids that `markings.grid` describes."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Standardise(), convolution(3, 16, 4, 4), convolution(16, 32, 4, 2), Residual(32)
        )
        self.coarse = nn.Sequential(
            convolution(32, 48, 3, 2),
            Context(48, blocks=1, levels=2),
            Residual(48),
            convolution(48, 32, 1),
            nn.Upsample(scale_factor=2),
        )
        self.head = convolution(32, 48)
        self.output = nn.Conv2d(48, CHANNELS, 1)
        marks = heatmap_layer(48, len(MARK_KINDS)).state_dict()
        for name, weights in self.output.state_dict().items():
            weights[:SCANLINE_CHANNELS] *= 0.1
            weights[SCANLINE_CHANNELS:] = marks[name]

    def forward(self, thumbnails: Tensor) -> Tensor:
        fine = self.fine(thumbnails)
        grids: Tensor = self.output(self.head(fine + self.coarse(fine)))
        return grids


def train_student(
    draw: Draw, steps: int, seed: int, device: torch.device, checkpoint: Path, path: Path
) -> None:
    """Train a new network on the pictures that `draw` gives, and write it to `path` in int8."""
    torch.manual_seed(seed)
    network = MarkingsNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pool: deque[tuple[Array, Targets]] = deque(maxlen=SETTINGS.kept_examples)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, step])
        is_small = len(pool) < SETTINGS.min_examples
        for _ in range(SETTINGS.batch if is_small else SETTINGS.new_examples_a_step):
            picture = draw(random)
            pool.append((cv2.resize(picture.pixels, INPUT_SIZE), targets_of(picture)))
        batch = [pool[index] for index in random.choice(len(pool), SETTINGS.batch, replace=False)]
        pixels = torch.from_numpy(np.array([_in_other_light(each, random) for each, _ in batch]))
        columns = zip(*(targets for _, targets in batch), strict=True)
        with fast_precision(device):
            grids = network(pixels.to(device, fast_dtype(device)).permute(0, 3, 1, 2))
        return markings_loss(grids, [torch.from_numpy(np.stack(e)).to(device) for e in columns])

    fit(
        network, loss_at, Schedule(steps, SETTINGS.learning_rate, muon=True), "markings", checkpoint
    )
    random = np.random.default_rng(seed)
    count = min(SETTINGS.calibration_thumbnails, steps * SETTINGS.batch)
    thumbnails = (cv2.resize(draw(random).pixels, INPUT_SIZE) for _ in range(count))
    export_int8(network, np.array([_in_other_light(each, random) for each in thumbnails]), path)


def _in_other_light(pixels: Array, random: np.random.Generator) -> Array:
    if random.random() < SETTINGS.recolour_chance:
        pixels = shift_colours(pixels, random)
    return degrade(pixels, random, grey=random.random() < SETTINGS.grey_chance)
