"""Tables, JSON and pictures of one or more results."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from dare_ros.training.evaluation.measures import Result
from onboard_common.arrays import Array
from onboard_common.images.drawing import contact_sheet
from onboard_common.images.recording import save_picture
from onboard_common.tables import markdown_table

WORST_ERRORS = 24


@dataclass(frozen=True)
class Report:
    split: str
    results: list[Result]
    not_run: dict[str, str] = field(default_factory=dict)  # model: why

    def as_json(self) -> str:
        models = [result.summary() for result in self.results]
        return json.dumps({"split": self.split, "models": models, "not_run": self.not_run})

    def as_text(self) -> str:
        header = [
            "Model",
            "Right",
            "CCR %",
            "Macro F1",
            "Worst class",
            "Its F1",
            "Its balanced accuracy",
            "Training s",
            "ms a pair",
        ]
        parts = [
            f"Split: {self.split}.",
            markdown_table(header, [_row(result.summary()) for result in self.results]),
        ]
        if len(self.results) == 1:
            summary = self.results[0].summary()
            rows = [
                [
                    label,
                    each["samples"],
                    *(f"{each[key]:.3f}" for key in ("recall", "f1", "balanced_accuracy")),
                ]
                for label, each in summary["classes"].items()
            ]
            parts.append(
                markdown_table(["Class", "Samples", "Recall", "F1", "Balanced accuracy"], rows)
            )
            if summary["accepted"] is not None:
                parts.append(
                    f"Accepted {summary['accepted']}, of which {summary['wrong_accepted']} wrong."
                )
        if self.not_run:
            parts.append(markdown_table(["Not run", "Why"], self.not_run.items()))
        return "\n\n".join(parts)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.md").write_text(self.as_text() + "\n", "utf-8")
        (folder / "report.json").write_text(self.as_json() + "\n", "utf-8")
        with matplotlib.rc_context({"text.parse_math": False}):  # labels are the user's text
            _box_plots(self.results, self.split).savefig(folder / "box_plots.png")
            for number, result in enumerate(self.results, 1):
                title = re.sub(r"\W+", "_", result.title).strip("_")
                name = f"_{number}_{title}" if len(self.results) > 1 else ""
                _confusion(result, self.split).savefig(folder / f"confusion{name}.png")
                save_picture(folder / f"worst_errors{name}.png", _worst_errors(result))


def _row(summary: dict[str, Any]) -> list[str]:
    worst, seconds = summary["classes"][summary["worst_class"]], summary["training_seconds"]
    return [
        summary["model"],
        f"{summary['right']} of {summary['samples']}",
        f"{summary['ccr']:.2f}",
        f"{summary['macro_f1']:.3f}",
        summary["worst_class"],
        f"{worst['f1']:.3f}",
        f"{worst['balanced_accuracy']:.3f}",
        "" if seconds is None else f"{seconds:.0f}",
        f"{summary['ms_a_pair']:.1f}",
    ]


def _box_plots(results: list[Result], split: str) -> Figure:
    """As the paper's Figure 5: the whiskers reach the best and the worst class."""
    figure = Figure(figsize=(max(7, 1.2 * len(results)), 8), layout="constrained")
    figure.suptitle(split, wrap=True)
    for index, measure in enumerate(("balanced_accuracy", "f1"), 1):
        axes = figure.add_subplot(2, 1, index)
        values = [[each[measure] for each in result.classes.values()] for result in results]
        axes.boxplot(values, whis=(0, 100), medianprops={"color": "red"})
        axes.set_xticks(
            range(1, len(results) + 1), [result.title.replace(" ", "\n") for result in results]
        )
        axes.set_ylabel(f"{measure.replace('_', ' ')} of each class")
        axes.grid(axis="y")
    return figure


def _confusion(result: Result, split: str) -> Figure:
    counts, side = result.confusion, min(4 + 0.35 * len(result.labels), 30)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            float(column),
            float(row),
            counts[row, column],
            ha="center",
            va="center",
            color=colour,
            size=8,
        )
    axes.set_xticks(range(len(counts)), result.labels, rotation=90)
    axes.set_yticks(range(len(counts)), result.labels)
    axes.set(xlabel="answer", ylabel="true class")
    axes.set_title(f"{result.title}\n{split}", wrap=True)
    return figure


def _worst_errors(result: Result) -> Array:
    """The surest wrong answers, one from each run."""
    wrong = sorted(
        (each for each in result.answers if not each.is_right), key=lambda each: each.score
    )
    surest = sorted(
        {each.sample.run: each for each in wrong}.values(), key=lambda each: -each.score
    )
    return contact_sheet(
        [
            (
                each.sample.left.read().bgr(),
                f"{each.sample.label} read as {each.label} {each.score:.2f}",
            )
            for each in surest[:WORST_ERRORS]
        ]
    )
