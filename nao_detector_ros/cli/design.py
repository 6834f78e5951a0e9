"""`nao-detector tables` and `search`: the paper's experiments."""

from dataclasses import replace
from typing import Annotated

import typer

from nao_detector_ros.cli.options import Data, Effort, ReportOutput, RobotClass
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data.datasets import load_frames
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.recipes import RECIPES
from onboard_common.cli.command_line import Device, Seed, typed_command
from onboard_common.errors import InputError
from onboard_common.models.folder import new_folder
from onboard_common.outputs import require_unused

TRIAL_STEPS = 500


def tables(
    data: Data,
    output: ReportOutput,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
) -> None:
    """Rebuild the paper's Tables 1 to 3, on the data's train and val splits."""
    from nao_detector_ros.training.data.scenes import SceneMaker
    from nao_detector_ros.training.paper.patch_trials import Bench
    from nao_detector_ros.training.paper.tables import ENTRIES, rebuild_tables
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import find_device

    require_unused(output)
    find_device(device)
    training, test = (load_frames(data, split, robot_class) for split in ("train", "val"))
    if {frame.path for frame in training} & {frame.path for frame in test}:
        raise InputError(f"{data} needs separate train and val splits")
    bench = Bench(SceneMaker(training), test, device, seed)
    entries = [each._replace(steps=max(round(each.steps * effort), 1)) for each in ENTRIES]
    identity = [entries, seed, *Job(RECIPES["scanlines"], training).identity()]
    with checkpoint_folder(output, identity) as checkpoints:
        print(rebuild_tables(bench, test, entries, checkpoints, output))


def search(
    data: Data,
    output: ReportOutput,
    budget_ms: Annotated[
        float,
        typer.Option(min=0.001, help="Time allowed for the network on one frame's proposals."),
    ] = 2.0,
    robot_class: RobotClass = None,
    effort: Effort = 1.0,
    device: Device = "cpu",
    seed: Seed = 0,
) -> None:
    """Shrink a SqueezeNet by the paper's guidelines, timing each candidate on this machine."""
    from nao_detector_ros.training.data.scenes import SceneMaker
    from nao_detector_ros.training.data.splits import hold_back
    from nao_detector_ros.training.material import Material
    from nao_detector_ros.training.networks.verifier import verifier_spec
    from nao_detector_ros.training.paper.patch_trials import Bench, Trial
    from nao_detector_ros.training.paper.search import Candidate, choose, shrink, write_front
    from nao_detector_ros.training.train import calibrate
    from nao_detector_ros.training.verifier_training import train_verifier
    from onboard_common.training.checkpoints import checkpoint_folder
    from onboard_common.training.loop import Schedule, find_device

    require_unused(output)
    find_device(device)
    frames = load_frames(data, "train", robot_class)
    training, held = hold_back(frames)
    scenes = SceneMaker(training)
    bench = Bench(scenes, held, device, seed)
    schedule = Schedule(max(round(TRIAL_STEPS * effort), 1), RECIPES["scanlines"].verifier_rate)
    identity = [effort, seed, budget_ms, *Job(RECIPES["scanlines"], frames).identity()]
    with checkpoint_folder(output, identity) as checkpoints:

        def measure(candidate: Candidate) -> Trial:
            name, size = candidate.design.name, candidate.patch_size
            return bench.try_out(
                verifier_spec(name, size), schedule, checkpoints / f"{name}-{size}.pt"
            )

        trials = shrink(measure, budget_ms)
        chosen = choose(trials, budget_ms)
        if chosen:
            spec = verifier_spec(chosen.architecture, chosen.patch_size)
            recipe = replace(
                RECIPES["scanlines"].with_verifier(spec), verifier_steps=8 * schedule.steps
            )
            job = Job(recipe, frames, device=device, seed=seed, command=typed_command())
            own = checkpoints / f"{chosen.architecture}-{chosen.patch_size}"
            own.mkdir(exist_ok=True)
            with new_folder(checkpoints / "model", DetectorManifest, overwrite=True) as draft:
                train_verifier(job, Material(scenes), draft, own)
                calibrate(job, held, draft)
        print(write_front(trials, budget_ms, output))
        if chosen:
            (checkpoints / "model").rename(output / "model")
    if not chosen:
        raise InputError(f"no network runs within {budget_ms} ms here; see {output / 'pareto.md'}")
    print(f"wrote {output / 'model'}")
