"""The paper's Tables 1 to 3, rebuilt on other data."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from nao_detector_ros.detection.four_taps import FourTapSampler
from nao_detector_ros.training.networks.verifier import XNOR_SUFFIX, verifier_spec
from nao_detector_ros.training.paper.classifier import propose
from nao_detector_ros.training.paper.patch_trials import Bench, Trial
from onboard_common.images.frames import read_image
from onboard_common.tables import markdown_table
from onboard_common.timing import median_ms
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.loop import Schedule


class Entry(NamedTuple):
    table: int
    architecture: str
    steps: int
    batch: int
    learning_rate: float
    paper_ms: float  # on a NAO V4
    paper_accuracy: float  # on the SPQR set of 2016

    @property
    def schedule(self) -> Schedule:
        """Muon learns faster, but not binary weights, and costs more than a small batch does."""
        muon = self.batch >= 64 and not self.architecture.endswith(XNOR_SUFFIX)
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
SELECTED = "minidarknet-cifar10-xnor"


def rebuild_tables(
    bench: Bench,
    test_frames: list[LabelledFrame],
    entries: list[Entry],
    checkpoints: Path,
    folder: Path,
) -> str:
    trials = {
        entry.architecture: bench.try_out(
            verifier_spec(entry.architecture),
            entry.schedule,
            checkpoints / f"{entry.architecture}.pt",
            entry.batch,
        )
        for entry in entries
    }
    scan_ms, selected = _scan_ms(test_frames), trials[SELECTED]
    one_by_one = selected.ms_a_proposal * bench.proposals_a_frame
    robots = int(bench.is_robot.sum())
    text = "\n\n".join(
        [
            f"Balanced accuracy on the scanline proposals of {len(test_frames)} validation frames: "
            f"{robots} robots (IoU 0.5 or more) and {len(bench.is_robot) - robots} background "
            "(under 0.2). "
            "Times are for one proposal on one thread of this machine. "
            "The paper's figures are from other data, and its times from a NAO.",
            "Table 1: SqueezeNets",
            _accuracy_table(1, trials),
            "Table 2: full precision and XNOR",
            _accuracy_table(2, trials),
            f"Table 3: the whole system, with {SELECTED}",
            markdown_table(
                ["", "Here", "Paper"],
                [
                    ["Proposals, ms", f"{scan_ms:.2f}", 0.85],
                    ["Network, ms a proposal", f"{selected.ms_a_proposal:.3f}", 0.95],
                    ["Proposals a frame", f"{bench.proposals_a_frame:.1f}", 1.5],
                    ["Total by the paper's sum, ms", f"{scan_ms + one_by_one:.2f}", 2.275],
                    ["Total as one batch, ms", f"{scan_ms + selected.ms_a_frame:.2f}", ""],
                ],
            ),
        ]
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.md").write_text(text + "\n", "utf-8")
    (folder / "trials.json").write_text(
        json.dumps([asdict(t) for t in trials.values()], indent=2), "utf-8"
    )
    return text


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
    return markdown_table(
        ["Network", "Patch", "Weights", "Steps", "ms", "Accuracy %", "Paper ms", "Paper %"], rows
    )


def _scan_ms(frames: list[LabelledFrame]) -> float:
    some = frames[:: len(frames) // 50 + 1]
    samplers = [FourTapSampler(read_image(frame.path)) for frame in some]
    return median_ms(lambda: list(map(propose, samplers))) / len(samplers)
