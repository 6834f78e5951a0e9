"""Choose among the three kinds of training that `dare train` can do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from dare_ros.signs.manifest import DiverManifest
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.hand.own_data import NewHandTrainer
from dare_ros.training.recipe import Recipe
from dare_ros.training.teach.crop_review import parse_numbers
from dare_ros.training.teach.trainer import TeachingTrainer
from dare_ros.training.whole_frame.train import WholeFrameTrainer
from onboard_common.errors import InputError
from onboard_common.training.loop import find_device


class Trainer(Protocol):
    """Makes a model folder from a data set."""

    credits: list[str]  # acknowledge the weights that it starts from
    identity: object  # all that its checkpoints depend on, besides the data

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        """Write the model's networks into `folder`, and return its manifest for the caller to save.

        `work` holds the checkpoints from which it resumes. Test samples never train.
        """


def choose_trainer(
    recipe: Recipe, start: Path | None, hands: bool, output: Path, struck_out: Sequence[str] = ()
) -> Trainer:
    """Return the trainer that the options ask for, or raise InputError if they do not fit together.

    With `start`, the model in that folder is taught, without the crops that are `struck_out`. With
    `hands`, a new hand model is trained. Otherwise the recipe describes a whole-frame model.
    """
    find_device(recipe.device)
    if struck_out and not start:
        raise InputError("--strike-out goes with --from")
    if not start and not hands:
        return WholeFrameTrainer(recipe)
    if recipe != Recipe(epochs=recipe.epochs, device=recipe.device, seed=recipe.seed):
        raise InputError(
            "of the recipe's options, a hand model takes --epochs, --device and --seed"
        )
    if start:
        return TeachingTrainer(recipe, start, output, parse_numbers(struck_out))
    return NewHandTrainer(recipe)
