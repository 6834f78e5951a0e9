"""The paper's design procedure (its Figure 2): shrink a SqueezeNet until it fits a time budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from nao_detector_ros.training.networks.squeezenet import POOL, SqueezeDesign
from nao_detector_ros.training.paper.patch_trials import Trial
from onboard_common.tables import markdown_table

TOLERANCE = 0.01  # of balanced accuracy, below the best seen


@dataclass(frozen=True)
class Candidate:
    design: SqueezeDesign
    patch_size: int


START = Candidate(SqueezeDesign(32, ((16, 32), POOL, (16, 32), (16, 32))), 40)


def _smaller_input(candidate: Candidate) -> Candidate | None:
    size = candidate.patch_size - 8
    return replace(candidate, patch_size=size) if size >= 16 else None


def _fewer_layers(candidate: Candidate) -> Candidate | None:
    stages = candidate.design.stages
    fires = [index for index, stage in enumerate(stages) if stage != POOL]
    if len(fires) == 1:
        return None
    dropped = fires[-1] if len(fires) > 2 else fires[0]
    return replace(
        candidate, design=replace(candidate.design, stages=stages[:dropped] + stages[dropped + 1 :])
    )


def _fewer_filters(candidate: Candidate) -> Candidate | None:
    design = candidate.design
    if design.first_filters <= 4:
        return None
    stages = tuple((squeeze // 2, expand // 2) for squeeze, expand in design.stages)
    return replace(
        candidate, design=replace(design, first_filters=design.first_filters // 2, stages=stages)
    )


def shrink(measure: Callable[[Candidate], Trial], budget_ms: float) -> list[Trial]:
    """Every trial made. A step is kept if accuracy holds, or if the budget leaves no choice."""
    trials: dict[Candidate, Trial] = {}

    def trial(candidate: Candidate) -> Trial:
        if candidate not in trials:
            trials[candidate] = measure(candidate)
        return trials[candidate]

    def holds(candidate: Candidate) -> bool:
        accuracy = trial(candidate).balanced_accuracy
        return accuracy >= max(each.balanced_accuracy for each in trials.values()) - TOLERANCE

    def repaired(candidate: Candidate) -> Candidate:
        """Win accuracy back with PReLU, then with extended fire modules."""
        for remedy in ("prelu", "extended"):
            if not holds(candidate):
                change: dict[str, Any] = {remedy: True}
                changed = replace(candidate, design=replace(candidate.design, **change))
                candidate = max(candidate, changed, key=lambda each: trial(each).balanced_accuracy)
        return candidate

    current, moved = START, True
    trial(current)
    while moved:
        moved = False
        for step in (_smaller_input, _fewer_layers, _fewer_filters):
            if smaller := step(current):
                smaller = repaired(smaller)
                if holds(smaller) or trial(current).ms_a_frame > budget_ms:
                    current, moved = smaller, True
    return list(trials.values())


def pareto_front(trials: list[Trial]) -> list[Trial]:
    """The trials that no other beats on both time and accuracy, quickest first."""
    front: list[Trial] = []
    for trial in sorted(trials, key=lambda each: (each.ms_a_frame, -each.balanced_accuracy)):
        if not front or trial.balanced_accuracy > front[-1].balanced_accuracy:
            front.append(trial)
    return front


def choose(trials: list[Trial], budget_ms: float) -> Trial | None:
    within = [trial for trial in pareto_front(trials) if trial.ms_a_frame <= budget_ms]
    return within[-1] if within else None


def write_front(trials: list[Trial], budget_ms: float, folder: Path) -> str:
    front, chosen = pareto_front(trials), choose(trials, budget_ms)
    table = markdown_table(
        ["Network", "Patch", "Weights", "ms a frame", "Held-back accuracy %", "Pareto front"],
        [
            [
                t.architecture,
                t.patch_size,
                f"{t.weights:,}",
                f"{t.ms_a_frame:.2f}",
                f"{100 * t.balanced_accuracy:.1f}",
                "chosen" if t is chosen else "yes" if t in front else "",
            ]
            for t in sorted(trials, key=lambda each: each.ms_a_frame)
        ],
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pareto.md").write_text(table + "\n", "utf-8")
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for group, style, label in (
        (trials, ".", "tried"),
        (front, "o-", "Pareto front"),
        ([chosen] if chosen else [], "r*", "chosen"),
    ):
        times = [t.ms_a_frame for t in group]
        accuracies = [100 * t.balanced_accuracy for t in group]
        axes.plot(times, accuracies, style, label=label, markersize=16 if "*" in style else 6)
    axes.axvline(budget_ms, linestyle="--", color="grey", label="budget")
    axes.set(xscale="log", xlabel="ms for a frame's proposals", ylabel="balanced accuracy, %")
    axes.legend()
    figure.savefig(folder / "pareto.png")
    return table
