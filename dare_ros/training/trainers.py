"""The three ways in which `dare train` makes a model, behind one protocol."""

from pathlib import Path
from typing import Protocol

from dare_ros.signs.manifest import DiverManifest
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.hand.own_data import NewHandTrainer
from dare_ros.training.recipe import Recipe
from dare_ros.training.teach.trainer import TeachingTrainer
from dare_ros.training.whole_frame.train import WholeFrameTrainer
from onboard_common.errors import InputError
from onboard_common.training.loop import find_device


class Trainer(Protocol):
    credits: list[str]  # for the weights that it starts from
    identity: object  # what its checkpoints depend on, besides the data

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        """Write a model's files into `folder`, resuming from `work`. No test folder is read."""


def choose_trainer(recipe: Recipe, start: Path | None, hands: bool, output: Path) -> Trainer:
    """Raises InputError for options that do not go together, before any data is read."""
    find_device(recipe.device)
    if not start and not hands:
        return WholeFrameTrainer(recipe)
    if recipe != Recipe(epochs=recipe.epochs, device=recipe.device, seed=recipe.seed):
        raise InputError(
            "of the recipe's options, a hand model takes --epochs, --device and --seed"
        )
    return TeachingTrainer(recipe, start, output) if start else NewHandTrainer(recipe)
