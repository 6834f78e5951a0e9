"""The features of some training crops, which `scuba` keeps so that teaching forgets none of them.

Without them, a classifier that is taught on real photos learns that any real hand shows a new sign.
They are stored as an ONNX table, `exemplars.onnx`, which maps a row's number to its features and,
in one more column, to the index of its label.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dare_ros.signs.manifest import EXEMPLARS_FILE
from dare_ros.simulation.signs import Random
from dare_ros.training.network import TreeNetwork
from dare_ros.training.scuba.examples import LABELS, WideCrop, example_of
from onboard_common.arrays import Array
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import track
from onboard_common.training.export import export_onnx

_LEVELS = 255  # each number is stored in one byte


class _Table(nn.Module):
    """Looks up rows of floats, which it stores as bytes between each column's extremes."""

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.lowest = nn.Buffer(rows.amin(0))
        self.step = nn.Buffer((rows.amax(0) - self.lowest).clamp(min=1e-6) / _LEVELS)
        self.levels = nn.Buffer(((rows - self.lowest) / self.step).round().to(torch.uint8))

    def forward(self, numbers: Tensor) -> Tensor:
        return self.levels[numbers].float() * self.step + self.lowest


def export_exemplars(
    reader: TreeNetwork, draw: Callable[[Random], WideCrop], count: int, folder: Path
) -> None:
    """Write the features of `count` drawn crops. Each gets the likeliest of its right labels."""
    random, rows = np.random.default_rng(0), []
    for _ in track(range(count), "storing exemplars"):
        example = example_of(draw(random)._replace(is_faint=True), random)
        with torch.no_grad():
            features = reader.extractor(torch.from_numpy(example.crop[None]))
            scores = reader.log_probabilities(features)[0].numpy()
        label = np.where(example.is_right, scores, -np.inf).argmax()
        rows.append(torch.cat([features[0], torch.tensor([float(label)])]))
    export_onnx(_Table(torch.stack(rows)), (), folder / EXEMPLARS_FILE, input_type=torch.long)


def read_exemplars(folder: Path, count: int) -> tuple[Array, Array]:
    """Return the features (count, width) and the labels (count,) that a model folder keeps."""
    rows = OnnxNetwork(folder / EXEMPLARS_FILE)(np.arange(count))
    return rows[:, :-1], np.array(LABELS)[rows[:, -1].round().astype(int)]
