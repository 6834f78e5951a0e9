"""The paper's design procedure (its Figure 2): shrink a SqueezeNet until it fits a time budget.

Each round tries a smaller input, fewer layers and fewer filters in turn. If a step costs accuracy,
PReLU and then extended fire modules are tried as remedies. The search ends with a round in which
no step is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.data.splits import hold_back
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.networks.squeezenet import POOL, SqueezeDesign
from nao_detector_ros.training.networks.verifier import verifier_spec
from nao_detector_ros.training.paper.trials import Trial, TrialRunner
from nao_detector_ros.training.train import calibrate
from nao_detector_ros.training.training_data import TrainingData
from nao_detector_ros.training.verifier_training import train_verifier
from onboard_common.models.folder import new_folder
from onboard_common.training.loop import Schedule


@dataclass(frozen=True)
class SearchSettings:
    """How the search trains its candidates, and how far it shrinks them."""

    trial_steps: int = 500  # for each candidate; raising it ranks them more reliably
    final_steps: int = 4000  # for the chosen network
    # A step is kept if the balanced accuracy is within this of the best so far. Raising it ends
    # with smaller, less accurate networks.
    tolerance: float = 0.01
    patch_size_step: int = 8  # pixels
    min_patch_size: int = 16  # pixels
    min_first_filters: int = 4


SETTINGS = SearchSettings()


@dataclass(frozen=True)
class Candidate:
    """A network to try, with the side of its input in pixels."""

    design: SqueezeDesign
    patch_size: int


FIRST_CANDIDATE = Candidate(SqueezeDesign(32, ((16, 32), POOL, (16, 32), (16, 32))), 40)


def run_search(
    job: TrainingJob, budget_ms: float, checkpoints: Path
) -> tuple[list[Trial], Path | None]:
    """Search on the job's frames, then train the chosen network as a whole model.

    Returns every trial, and the model's folder inside `checkpoints`. That is None if no network
    fits the budget.
    """
    training, held = hold_back(job.frames)
    scenes = SceneMaker(training)
    runner = TrialRunner(scenes, held, job.device, job.seed)
    schedule = Schedule(job.recipe.steps(SETTINGS.trial_steps), job.recipe.verifier_rate)

    def measure(candidate: Candidate) -> Trial:
        name, size = candidate.design.name, candidate.patch_size
        return runner.run(verifier_spec(name, size), schedule, checkpoints / f"{name}-{size}.pt")

    trials = shrink(measure, budget_ms)
    chosen = choose(trials, budget_ms)
    if chosen is None:
        return trials, None
    recipe = job.recipe.with_verifier(verifier_spec(chosen.architecture, chosen.patch_size))
    job = replace(job, recipe=replace(recipe, verifier_steps=SETTINGS.final_steps))
    # Times vary, so a resumed search may choose another network, which needs its own checkpoint.
    own_checkpoints = checkpoints / f"{chosen.architecture}-{chosen.patch_size}"
    own_checkpoints.mkdir(exist_ok=True)
    with new_folder(checkpoints / "model", DetectorManifest, overwrite=True) as draft:
        train_verifier(job, TrainingData(scenes), draft, own_checkpoints)
        calibrate(job, held, draft)
    return trials, checkpoints / "model"


def shrink(measure: Callable[[Candidate], Trial], budget_ms: float) -> list[Trial]:
    """Run the procedure, and return every trial that it made.

    A step is kept if accuracy holds, or if the present network is still over the budget.
    """
    trials = _Trials(measure)
    current, previous = FIRST_CANDIDATE, None
    trials.of(current)
    while current != previous:
        previous = current
        for step in (_smaller_input, _fewer_layers, _fewer_filters):
            if smaller := step(current):
                smaller = _with_remedies(smaller, trials)
                if trials.keeps_accuracy(smaller) or trials.of(current).ms_a_frame > budget_ms:
                    current = smaller
    return list(trials.made.values())


def pareto_front(trials: list[Trial]) -> list[Trial]:
    """Return the trials that no other beats on both time and accuracy, quickest first."""
    front: list[Trial] = []
    for trial in sorted(trials, key=lambda each: (each.ms_a_frame, -each.balanced_accuracy)):
        if not front or trial.balanced_accuracy > front[-1].balanced_accuracy:
            front.append(trial)
    return front


def choose(trials: list[Trial], budget_ms: float) -> Trial | None:
    """Return the most accurate trial within the budget, if there is one."""
    within = [trial for trial in pareto_front(trials) if trial.ms_a_frame <= budget_ms]
    return within[-1] if within else None


class _Trials:
    """Measures each candidate once."""

    def __init__(self, measure: Callable[[Candidate], Trial]) -> None:
        self._measure = measure
        self.made: dict[Candidate, Trial] = {}

    def of(self, candidate: Candidate) -> Trial:
        if candidate not in self.made:
            self.made[candidate] = self._measure(candidate)
        return self.made[candidate]

    def keeps_accuracy(self, candidate: Candidate) -> bool:
        accuracy = self.of(candidate).balanced_accuracy
        best = max(trial.balanced_accuracy for trial in self.made.values())
        return accuracy >= best - SETTINGS.tolerance


def _with_remedies(candidate: Candidate, trials: _Trials) -> Candidate:
    """Win lost accuracy back with PReLU and then with extended fire modules, where they help."""
    for remedy in ({"prelu": True}, {"extended": True}):
        if not trials.keeps_accuracy(candidate):
            changed = _with_design(candidate, **remedy)
            candidate = max(candidate, changed, key=lambda each: trials.of(each).balanced_accuracy)
    return candidate


def _smaller_input(candidate: Candidate) -> Candidate | None:
    size = candidate.patch_size - SETTINGS.patch_size_step
    return replace(candidate, patch_size=size) if size >= SETTINGS.min_patch_size else None


def _fewer_layers(candidate: Candidate) -> Candidate | None:
    """Drop the last fire module, or of only two the first, which works on the larger map."""
    stages = candidate.design.stages
    fires = [index for index, stage in enumerate(stages) if stage != POOL]
    if len(fires) == 1:
        return None
    dropped = fires[-1] if len(fires) > 2 else fires[0]
    return _with_design(candidate, stages=stages[:dropped] + stages[dropped + 1 :])


def _fewer_filters(candidate: Candidate) -> Candidate | None:
    design = candidate.design
    if design.first_filters <= SETTINGS.min_first_filters:
        return None
    stages = tuple((squeeze // 2, expand // 2) for squeeze, expand in design.stages)
    return _with_design(candidate, first_filters=design.first_filters // 2, stages=stages)


def _with_design(candidate: Candidate, **changes: Any) -> Candidate:
    return replace(candidate, design=replace(candidate.design, **changes))
