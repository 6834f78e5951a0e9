"""The table and the plot that `nao-detector search` writes."""

from pathlib import Path

from matplotlib.figure import Figure

from nao_detector_ros.training.paper.search import choose, pareto_front
from nao_detector_ros.training.paper.trials import Trial
from onboard_common.tables import markdown_table


def write_front(trials: list[Trial], budget_ms: float, folder: Path) -> str:
    """Write `pareto.md` and `pareto.png` into `folder`, and return the table."""
    front, chosen = pareto_front(trials), choose(trials, budget_ms)
    table = _table(trials, front, chosen)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pareto.md").write_text(table + "\n", "utf-8")
    _plot(trials, front, chosen, budget_ms).savefig(folder / "pareto.png")
    return table


def _table(trials: list[Trial], front: list[Trial], chosen: Trial | None) -> str:
    columns = ["Network", "Patch", "Weights", "ms a frame", "Held-back accuracy %", "Pareto front"]
    rows = [
        [
            trial.architecture,
            trial.patch_size,
            f"{trial.weights:,}",
            f"{trial.ms_a_frame:.2f}",
            f"{100 * trial.balanced_accuracy:.1f}",
            "chosen" if trial is chosen else "yes" if trial in front else "",
        ]
        for trial in sorted(trials, key=lambda trial: trial.ms_a_frame)
    ]
    return markdown_table(columns, rows)


def _plot(
    trials: list[Trial], front: list[Trial], chosen: Trial | None, budget_ms: float
) -> Figure:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for group, style, marker_size, label in (
        (trials, ".", 6, "tried"),
        (front, "o-", 6, "Pareto front"),
        ([chosen] if chosen else [], "r*", 16, "chosen"),
    ):
        times = [trial.ms_a_frame for trial in group]
        accuracies = [100 * trial.balanced_accuracy for trial in group]
        axes.plot(times, accuracies, style, label=label, markersize=marker_size)
    axes.axvline(budget_ms, linestyle="--", color="grey", label="budget")
    axes.set(xscale="log", xlabel="ms for a frame's proposals", ylabel="balanced accuracy, %")
    axes.legend()
    return figure
