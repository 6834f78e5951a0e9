"""`nao-detector tables` and `search`, which repeat the paper's experiments."""

from dataclasses import replace
from typing import Annotated

import typer

from nao_detector_ros.cli.options import Data, ReportOutput, RobotClass
from nao_detector_ros.training.data.datasets import load_frames
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.recipes import RECIPES
from onboard_common.cli.command_line import typed_command
from onboard_common.cli.options import Device, Effort, Seed
from onboard_common.errors import InputError
from onboard_common.outputs import require_unused


def tables(
    data: Data,
    output: ReportOutput,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
) -> None:
    """Rebuild the paper's Tables 1 to 3 on the data's train and val splits."""
    from nao_detector_ros.training.data.scenes import SceneMaker
    from nao_detector_ros.training.paper.tables import ENTRIES, rebuild_tables
    from nao_detector_ros.training.paper.trials import TrialRunner
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    require_unused(output)
    find_device(device)
    training, test = (load_frames(data, split, robot_class) for split in ("train", "val"))
    if {frame.path for frame in training} & {frame.path for frame in test}:
        raise InputError(f"{data} needs separate train and val splits")
    runner = TrialRunner(SceneMaker(training), test, device, seed)
    entries = [each._replace(steps=max(round(each.steps * effort), 1)) for each in ENTRIES]
    job = TrainingJob(RECIPES["scanlines"], training, seed=seed)
    with checkpoint_folder(output, [entries, *job.identity()]) as checkpoints:
        print(rebuild_tables(runner, test, entries, checkpoints, output))


def search(
    data: Data,
    output: ReportOutput,
    budget_ms: Annotated[
        float,
        typer.Option(min=0.001, help="The time allowed for the network on one frame's proposals."),
    ] = 2.0,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
) -> None:
    """Shrink a SqueezeNet by the paper's guidelines until it fits a time budget on this CPU."""
    from nao_detector_ros.training.paper.search import run_search
    from nao_detector_ros.training.paper.search_report import write_front
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    require_unused(output)
    find_device(device)
    recipe = replace(RECIPES["scanlines"], effort=effort)
    frames = load_frames(data, "train", robot_class)
    job = TrainingJob(recipe, frames, device=device, seed=seed, command=typed_command())
    with checkpoint_folder(output, [budget_ms, *job.identity()]) as checkpoints:
        trials, model = run_search(job, budget_ms, checkpoints)
        print(write_front(trials, budget_ms, output))
        if model:
            model.rename(output / "model")
    if not model:
        raise InputError(f"no network runs within {budget_ms} ms here; see {output / 'pareto.md'}")
    print(f"wrote {output / 'model'}")
