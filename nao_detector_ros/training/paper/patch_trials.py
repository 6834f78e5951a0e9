"""Train, export, score and time a network as the paper does: as a classifier of proposals."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.four_taps import FourTapSampler
from nao_detector_ros.detection.manifest import VerifierSpec
from nao_detector_ros.detection.proposers import ScanlineProposer
from nao_detector_ros.detection.verifier import load_verifier, windows_around
from nao_detector_ros.training.data.patches import BACKGROUND_OVERLAP, PatchCutter
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.networks.verifier import build_verifier, export_verifier
from nao_detector_ros.training.paper.classifier import ROBOT_OVERLAP, cut_examples, train_classifier
from nao_detector_ros.training.recipes import RECIPES
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import read_image
from onboard_common.timing import median_ms
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.loop import Schedule

SCANLINES = RECIPES["scanlines"].model.proposer
BATCH = 96
MAX_EXAMPLES = 200_000
CONTEXT = 1.3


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
        self._proposer = ScanlineProposer(SCANLINES)
        self._examples: dict[int, tuple[Array, Array]] = {}
        self._tests: list[tuple[Path, Array]] = []
        truth, count = [], 0
        for frame in test_frames:
            sampler = FourTapSampler(read_image(frame.path))
            size = np.array([sampler.width, sampler.height] * 2, np.float32)
            rows = self._proposer(
                sampler.whole(SCANLINES.width, SCANLINES.height), sampler.width, sampler.height
            )
            boxes = Detections.from_rows(rows).xyxy
            overlap = box_iou(boxes, true_boxes(frame.objects, ROBOT) * size).max(1, initial=0)
            clear = (overlap < BACKGROUND_OVERLAP) | (overlap >= ROBOT_OVERLAP)
            self._tests.append((frame.path, boxes[clear]))
            truth += (overlap[clear] >= ROBOT_OVERLAP).tolist()
            count += len(boxes)
        if len(set(truth)) < 2:
            raise InputError(
                "too few frames to test on: their proposals must include robots and background"
            )
        self.is_robot = np.array(truth)
        self.proposals_a_frame = count / len(test_frames)

    def try_out(
        self,
        spec: VerifierSpec,
        schedule: Schedule,
        checkpoint: Path | None = None,
        batch_size: int = BATCH,
    ) -> Trial:
        spec = spec.model_copy(update={"context": CONTEXT})
        torch.manual_seed(self._seed)
        network = build_verifier(spec)
        examples = self._examples_for(spec, schedule.steps * batch_size // 3)
        train_classifier(
            network,
            examples,
            schedule,
            batch_size,
            self._device,
            self._seed,
            checkpoint,
            spec.architecture,
        )
        size = spec.patch_size
        with tempfile.TemporaryDirectory() as folder:
            export_verifier(network, spec, Path(folder))
            run = load_verifier(spec, Path(folder))
        logits = []
        for path, boxes in self._tests:
            if len(boxes):
                sampler = FourTapSampler(read_image(path))
                windows = windows_around(boxes.tolist(), spec, sampler.width)
                logits.append(run(sampler.cut(windows, size, size))[:, 0])
        batch = (
            np.random.default_rng(0)
            .uniform(0, 255, (max(round(self.proposals_a_frame), 1), 3, size, size))
            .astype(np.float32)
        )
        return Trial(
            spec.architecture,
            size,
            sum(weight.numel() for weight in network.parameters()),
            schedule.steps,
            float(balanced_accuracy_score(self.is_robot, np.concatenate(logits) > 0)),
            median_ms(lambda: run(batch[:1])),
            median_ms(lambda: run(batch)),
        )

    def _examples_for(self, spec: VerifierSpec, count: int) -> tuple[Array, Array]:
        """Cutting patches takes as long as training on them, so each size's are kept."""
        size, count = spec.patch_size, min(max(count, BATCH), MAX_EXAMPLES)
        if sum(map(len, self._examples.get(size, ()))) < count:
            spec = spec.model_copy(update={"context": CONTEXT})
            model = RECIPES["scanlines"].with_verifier(spec).model
            cutter = PatchCutter(self._scenes, self._proposer, model)
            self._examples[size] = cut_examples(cutter, count, self._seed)
        if not all(map(len, self._examples[size])):
            raise InputError("too few frames to learn from: they must show robots and background")
        return self._examples[size]
