"""Present the evaluations of one or more models as tables, JSON and pictures."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from dare_ros.training.evaluation.measures import Evaluation
from onboard_common.arrays import Array
from onboard_common.images.drawing import contact_sheet
from onboard_common.images.recording import save_picture
from onboard_common.tables import markdown_table

MAX_ERROR_PICTURES = 24


@dataclass(frozen=True)
class Report:
    """The evaluations of several models on the same samples."""

    split: str  # says in words which samples trained and which were tested
    evaluations: list[Evaluation]
    not_run: dict[str, str] = field(default_factory=dict)  # the reason, by the model's title

    def as_json(self) -> str:
        """Return every measure of every model, as one line of JSON."""
        models = [each.summary() for each in self.evaluations]
        return json.dumps({"split": self.split, "models": models, "not_run": self.not_run})

    def as_text(self) -> str:
        """Return Markdown tables: a row for each model, and for a lone model one for each class."""
        rows = [_model_row(each) for each in self.evaluations]
        parts = [
            f"Split: {self.split}.",
            markdown_table([*rows[0]], [[*row.values()] for row in rows]),
        ]
        if len(self.evaluations) == 1:
            parts += _details(self.evaluations[0])
        if self.not_run:
            parts.append(markdown_table(["Not run", "Why"], self.not_run.items()))
        return "\n\n".join(parts)

    def write(self, folder: Path) -> None:
        """Write the tables, the JSON, the box plots, and each model's confusions and errors."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.md").write_text(self.as_text() + "\n", "utf-8")
        (folder / "report.json").write_text(self.as_json() + "\n", "utf-8")
        with matplotlib.rc_context({"text.parse_math": False}):  # labels are the user's text
            _plot_class_spread(self.evaluations, self.split).savefig(folder / "box_plots.png")
            for number, evaluation in enumerate(self.evaluations, 1):
                title = re.sub(r"\W+", "_", evaluation.title).strip("_")
                suffix = f"_{number}_{title}" if len(self.evaluations) > 1 else ""
                _plot_confusion(evaluation, self.split).savefig(folder / f"confusion{suffix}.png")
                save_picture(folder / f"worst_errors{suffix}.png", _draw_worst_errors(evaluation))


def _model_row(evaluation: Evaluation) -> dict[str, str]:
    """Return one model's cells of the main table, by their headings."""
    summary = evaluation.summary()
    worst = evaluation.classes[summary["worst_class"]]
    seconds = evaluation.training_seconds
    return {
        "Model": evaluation.title,
        "Right": f"{summary['right']} of {summary['samples']}",
        "CCR %": f"{summary['ccr']:.2f}",
        "Macro F1": f"{summary['macro_f1']:.3f}",
        "Worst class": summary["worst_class"],
        "Its F1": f"{worst['f1']:.3f}",
        "Its balanced accuracy": f"{worst['balanced_accuracy']:.3f}",
        "Training s": "" if seconds is None else f"{seconds:.0f}",
        "ms a pair": f"{evaluation.ms_a_pair:.1f}",
    }


def _details(evaluation: Evaluation) -> list[str]:
    """Return a table of the classes, and a line on the accepted signs if there is a threshold."""
    measures = ("recall", "f1", "balanced_accuracy")
    rows = [
        [label, figures["samples"], *(f"{figures[measure]:.3f}" for measure in measures)]
        for label, figures in evaluation.classes.items()
    ]
    parts = [markdown_table(["Class", "Samples", "Recall", "F1", "Balanced accuracy"], rows)]
    summary = evaluation.summary()
    if summary["accepted"] is not None:
        parts.append(f"Accepted {summary['accepted']}, of which {summary['wrong_accepted']} wrong.")
    return parts


def _plot_class_spread(evaluations: list[Evaluation], split: str) -> Figure:
    """Return box plots like the paper's Figure 5. The whiskers reach the best and worst class."""
    figure = Figure(figsize=(max(7, 1.2 * len(evaluations)), 8), layout="constrained")
    figure.suptitle(split, wrap=True)
    titles = [each.title.replace(" ", "\n") for each in evaluations]
    for row, measure in enumerate(("balanced_accuracy", "f1"), 1):
        axes = figure.add_subplot(2, 1, row)
        values = [[figures[measure] for figures in each.classes.values()] for each in evaluations]
        axes.boxplot(values, whis=(0, 100), medianprops={"color": "red"})
        axes.set_xticks(range(1, len(titles) + 1), titles)
        axes.set_ylabel(f"{measure.replace('_', ' ')} of each class")
        axes.grid(axis="y")
    return figure


def _plot_confusion(evaluation: Evaluation, split: str) -> Figure:
    """Return the confusion matrix, shaded by each cell's share of its true class."""
    counts, labels = evaluation.confusion, evaluation.labels
    inches = min(4 + 0.35 * len(labels), 30)
    figure = Figure(figsize=(inches, inches), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    axes.set_xticks(range(len(labels)), labels, rotation=90)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="answer", ylabel="true class")
    axes.set_title(f"{evaluation.title}\n{split}", wrap=True)
    return figure


def _draw_worst_errors(evaluation: Evaluation) -> Array:
    """Return a contact sheet of the most confident wrong answers, at most one from each run."""
    pairs = zip(evaluation.predictions, evaluation.samples, strict=True)
    errors = [(prediction, sample) for prediction, sample in pairs if not prediction.is_right]
    errors.sort(key=lambda error: -error[0].score)
    tiles, shown_runs = [], set[int]()
    for (truth, label, score, _), sample in errors:
        if sample.run not in shown_runs and len(shown_runs) < MAX_ERROR_PICTURES:
            shown_runs.add(sample.run)
            tiles.append((sample.left.read().bgr(), f"{truth} read as {label} {score:.2f}"))
    return contact_sheet(tiles)
