"""Train, export, score and time a network as the paper does: as a classifier of proposals."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.four_taps import FourTapSampler
from nao_detector_ros.detection.manifest import VerifierSpec
from nao_detector_ros.detection.verifier import load_verifier
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.networks.verifier import build_verifier, export_verifier
from nao_detector_ros.training.paper.classifier import (
    ROBOT_LOGIT,
    cut_examples,
    cut_patches,
    labelled_proposals,
    train_classifier,
)
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.frames import read_image
from onboard_common.timing import median_ms
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.loop import Schedule

BATCH = 96
PATCHES_SHOWN_A_SCENE = 20
MIN_SCENES, MAX_SCENES = 30, 20_000


@dataclass(frozen=True)
class Trial:
    architecture: str
    patch_size: int
    weights: int
    steps: int
    balanced_accuracy: float
    ms_a_proposal: float
    ms_a_frame: float  # for one batch of a frame's usual number of proposals


class Bench:
    """Scanline proposals to learn from, and others, from other frames, to be tested on."""

    def __init__(
        self, scenes: SceneMaker, test_frames: list[LabelledFrame], device: str, seed: int
    ) -> None:
        self._scenes, self._device, self._seed = scenes, torch.device(device), seed
        self._examples: dict[int, tuple[int, tuple[Array, Array]]] = {}  # by size, with its scenes
        self._tests: list[tuple[Path, Array]] = []
        truth, count = [], 0
        for frame in test_frames:
            sampler = FourTapSampler(read_image(frame.path))
            size = np.array([sampler.width, sampler.height] * 2, np.float32)
            boxes, labels = labelled_proposals(sampler, true_boxes(frame.objects, ROBOT) * size)
            self._tests.append((frame.path, boxes[labels != UNKNOWN]))
            truth += labels[labels != UNKNOWN].tolist()
            count += len(boxes)
        if len(set(truth)) < 2:
            raise InputError(
                "too few frames to test on: their proposals must include robots and background"
            )
        self.is_robot = np.array(truth)
        self.proposals_a_frame = count / len(test_frames)

    def try_out(
        self, spec: VerifierSpec, schedule: Schedule, checkpoint: Path, batch: int = BATCH
    ) -> Trial:
        size = spec.patch_size
        examples = self._examples_for(size, schedule.steps * batch // PATCHES_SHOWN_A_SCENE)
        torch.manual_seed(self._seed)
        network = build_verifier(spec)
        train_classifier(network, examples, schedule, batch, self._device, self._seed, checkpoint)
        with tempfile.TemporaryDirectory() as folder:
            export_verifier(network, spec, Path(folder))
            run = load_verifier(spec, Path(folder))
        logits = [
            run(cut_patches(FourTapSampler(read_image(path)), boxes, size))[:, 0]
            for path, boxes in self._tests
            if len(boxes)
        ]
        shape = (max(round(self.proposals_a_frame), 1), 3, size, size)
        patches = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
        return Trial(
            spec.architecture,
            size,
            sum(weight.numel() for weight in network.parameters()),
            schedule.steps,
            float(balanced_accuracy_score(self.is_robot, np.concatenate(logits) > ROBOT_LOGIT)),
            median_ms(lambda: run(patches[:1])),
            median_ms(lambda: run(patches)),
        )

    def _examples_for(self, size: int, count: int) -> tuple[Array, Array]:
        """Cutting patches takes as long as training on them, so each size's are kept."""
        count = min(max(count, MIN_SCENES), MAX_SCENES)
        if size not in self._examples or self._examples[size][0] < count:
            self._examples[size] = count, cut_examples(self._scenes, size, count, self._seed)
        _, examples = self._examples[size]
        if not all(map(len, examples)):
            raise InputError("too few frames to learn from: they must show robots and background")
        return examples
