"""The `dare benchmark` command, which times the networks."""

from typing import TYPE_CHECKING, Annotated

import typer

from dare_ros.cli import options
from dare_ros.signs.models import model_folder
from dare_ros.training.recipe import Recipe, each_model
from onboard_common.progress import note
from onboard_common.tables import markdown_table

if TYPE_CHECKING:  # the module needs PyTorch, which the other commands do without
    from dare_ros.training.evaluation.benchmark import Timing


def benchmark(
    model: Annotated[
        str | None,
        typer.Option(help="Time this shipped model or model folder, in place of the paper's nine."),
    ] = None,
    preset: options.PresetName = "paper",
    backbones: options.Backbones = None,
    variants: options.Variants = None,
    size: options.Size = None,
    head_width: options.HeadWidth = None,
) -> None:
    """Time the paper's models, or one of yours, against plain PyTorch.

    Each reads a 640x480 stereo pair on one thread, along the longest path through its tree.
    """
    from dare_ros.training.evaluation.benchmark import time_model, time_recipe

    timings = {}
    if model:
        folder = model_folder(model)
        timings[folder.resolve().name] = time_model(folder)
    else:
        base = Recipe(preset, size=size, head_width=head_width)
        for recipe in each_model(base, backbones, variants):
            note(f"timing {recipe.title}, with random weights")
            timings[recipe.title] = time_recipe(recipe)
    print(_timing_table(timings))


def _timing_table(timings: dict[str, "Timing"]) -> str:
    """Give each model a row, with a column for each precision in which it was exported."""
    precisions = next(iter(timings.values())).exported_ms
    header = ["Model", "Heads", "Eager model", "Eager ms"]
    header += [f"{precision} ms (speed-up)" for precision in precisions]
    rows = [
        [
            title,
            timing.heads,
            timing.eager_model,
            f"{timing.eager_ms:.1f}",
            *(f"{ms:.1f} ({timing.eager_ms / ms:.1f}x)" for ms in timing.exported_ms.values()),
        ]
        for title, timing in timings.items()
    ]
    return markdown_table(header, rows)
