"""Rebuild the paper's Tables 1 to 3 on other data."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from nao_detector_ros.detection.four_taps import FourTapSampler
from nao_detector_ros.training.networks.verifier import verifier_spec
from nao_detector_ros.training.paper.trials import PATCHES, Trial, TrialRunner, propose
from onboard_common.images.frames import read_image
from onboard_common.tables import markdown_table
from onboard_common.timing import median_ms
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.loop import Schedule

MIN_BATCH_FOR_MUON = 64  # with a smaller batch, Muon's own step costs more than it gains
MAX_FRAMES_TO_TIME = 50


class Entry(NamedTuple):
    """One row of the paper's Table 1 or 2, and how its network is trained here."""

    table: int
    architecture: str
    steps: int
    batch: int
    learning_rate: float
    paper_ms: float  # on a NAO V4
    paper_accuracy: float  # per cent, on the SPQR set of 2016

    @property
    def schedule(self) -> Schedule:
        # Muon speeds up the training of float weights, but not of binary ones.
        muon = self.batch >= MIN_BATCH_FOR_MUON and not verifier_spec(self.architecture).is_xnor
        return Schedule(self.steps, self.learning_rate, muon=muon)


ENTRIES = (
    Entry(1, "squeezenet", 300, 32, 1e-3, 68.4, 51.25),
    Entry(1, "minisqueezenet2", 1200, 64, 1e-2, 3.5, 92.5),
    Entry(1, "minisqueezenet3", 2000, 64, 1e-2, 1.55, 96.33),
    Entry(1, "minisqueezenet4", 8000, 96, 1e-2, 1.05, 98.3),
    Entry(2, "alexnet", 120, 32, 3e-4, 7400, 97.2),
    Entry(2, "alexnet-xnor", 120, 32, 3e-4, 1500, 97.8),
    Entry(2, "darknet-cifar10", 150, 16, 3e-4, 4400, 99.2),
    Entry(2, "darknet-cifar10-xnor", 400, 16, 5e-4, 400, 93.8),
    Entry(2, "darknet-cifar10-v2", 1000, 64, 5e-3, 48, 98.6),
    Entry(2, "darknet-cifar10-v2-xnor", 1500, 64, 5e-3, 11.5, 98.1),
    Entry(2, "minidarknet-cifar10", 2000, 64, 5e-3, 0.9, 97.6),
    Entry(2, "minidarknet-cifar10-xnor", 3000, 64, 5e-3, 0.95, 96.6),
)
SELECTED = "minidarknet-cifar10-xnor"  # the network of the paper's whole system, in its Table 3


def rebuild_tables(
    runner: TrialRunner,
    test_frames: list[LabelledFrame],
    entries: list[Entry],
    checkpoints: Path,
    folder: Path,
) -> str:
    """Train each entry, write `tables.md` and `trials.json` into `folder`, and return the text."""
    trials = {
        entry.architecture: runner.run(
            verifier_spec(entry.architecture),
            entry.schedule,
            checkpoints / f"{entry.architecture}.pt",
            entry.batch,
        )
        for entry in entries
    }
    paragraphs = [
        _describe_method(runner, len(test_frames)),
        "Table 1: SqueezeNets",
        _accuracy_table(1, trials),
        "Table 2: full precision and XNOR",
        _accuracy_table(2, trials),
        f"Table 3: the whole system, with {SELECTED}",
        _system_table(trials[SELECTED], _time_scanlines(test_frames), runner.proposals_a_frame),
    ]
    text = "\n\n".join(paragraphs)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.md").write_text(text + "\n", "utf-8")
    records = [asdict(trial) for trial in trials.values()]
    (folder / "trials.json").write_text(json.dumps(records, indent=2), "utf-8")
    return text


def _describe_method(runner: TrialRunner, frame_count: int) -> str:
    robots = int(runner.is_robot.sum())
    return (
        f"Balanced accuracy on the scanline proposals of {frame_count} validation frames: "
        f"{robots} robots (IoU {PATCHES.object_iou} or more) and {len(runner.is_robot) - robots} "
        f"background (under {PATCHES.background_iou}). "
        "Times are for one proposal on one thread of this machine. "
        "The paper's figures are from other data, and its times from a NAO."
    )


def _accuracy_table(number: int, trials: dict[str, Trial]) -> str:
    rows = [
        [
            trial.architecture,
            trial.patch_size,
            f"{trial.weights:,}",
            trial.steps,
            f"{trial.ms_a_proposal:.3f}",
            f"{100 * trial.balanced_accuracy:.1f}",
            entry.paper_ms,
            entry.paper_accuracy,
        ]
        for entry in ENTRIES
        if entry.table == number and (trial := trials.get(entry.architecture))
    ]
    columns = ["Network", "Patch", "Weights", "Steps", "ms", "Accuracy %", "Paper ms", "Paper %"]
    return markdown_table(columns, rows)


def _system_table(trial: Trial, scan_ms: float, proposals_a_frame: float) -> str:
    one_by_one_ms = scan_ms + trial.ms_a_proposal * proposals_a_frame
    rows: list[list[object]] = [
        ["Proposals, ms", f"{scan_ms:.2f}", 0.85],
        ["Network, ms a proposal", f"{trial.ms_a_proposal:.3f}", 0.95],
        ["Proposals a frame", f"{proposals_a_frame:.1f}", 1.5],
        ["Total by the paper's sum, ms", f"{one_by_one_ms:.2f}", 2.275],
        ["Total as one batch, ms", f"{scan_ms + trial.ms_a_frame:.2f}", ""],
    ]
    return markdown_table(["", "Here", "Paper"], rows)


def _time_scanlines(frames: list[LabelledFrame]) -> float:
    """Return the milliseconds that the proposals of one frame take."""
    sample = frames[:: len(frames) // MAX_FRAMES_TO_TIME + 1]
    samplers = [FourTapSampler(read_image(frame.path)) for frame in sample]
    return median_ms(lambda: list(map(propose, samplers))) / len(samplers)
