"""Train, export, score and time a network as the paper does: as a classifier of proposals.

The proposals are the scanlines'. A network only has to tell those on a robot from those on the
background, so its box output is not trained.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from nao_detector_ros.detection.classes import ROBOT
from nao_detector_ros.detection.four_taps import FourTapSampler
from nao_detector_ros.detection.manifest import VerifierSpec
from nao_detector_ros.detection.proposers import ScanlineProposer
from nao_detector_ros.detection.verifier import load_verifier, windows_around
from nao_detector_ros.training.data.patches import PatchCutter, PatchPool, PatchSettings
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.networks.verifier import build_verifier, export_verifier
from nao_detector_ros.training.recipes import RECIPES
from nao_detector_ros.training.verifier_training import Batch, fit_to_patches
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections, Row
from onboard_common.errors import InputError
from onboard_common.images.frames import read_image
from onboard_common.timing import median_ms
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.loop import Schedule

SCANLINES = RECIPES["scanlines"]

# Only what the scanlines propose is cut, and nothing is smeared. A far or smeared robot has no
# features in so few pixels, and would teach a network that any pale blob is a robot.
PATCHES = PatchSettings(
    rough_boxes_an_object=0,
    random_boxes=0,
    sharp_scenes=True,
    object_iou=0.5,
    max_patches_a_kind=12,
    new_share=0.4,
    is_balanced=True,
    background_priority=0.4,
    false_score_priority=2.5,
    grey_chance=0.0,
)


@dataclass(frozen=True)
class TrialSettings:
    """How a network is trained and judged in the paper's experiments."""

    batch: int = 96  # patches a step, unless a table's entry has its own
    context: float = 1.3  # the size of a patch's window, as a multiple of the proposal's
    robot_weight: float = 2.0  # in the loss; raising it misses fewer robots
    robot_logit: float = 0.7  # the decision's threshold: ln 2 takes the weight's bias out again
    timing_seconds: float = 0.1  # for each median; raising it steadies the times


SETTINGS = TrialSettings()


@dataclass(frozen=True)
class Trial:
    """The result of training one network. Times are for one thread."""

    architecture: str
    patch_size: int
    weights: int
    steps: int
    balanced_accuracy: float
    ms_a_proposal: float
    ms_a_frame: float  # for one batch of a frame's mean number of proposals


def propose(sampler: FourTapSampler) -> list[Row]:
    """Return the scanlines' proposals for one frame."""
    spec = SCANLINES.model.proposer
    thumbnail = sampler.whole(spec.width, spec.height)
    return ScanlineProposer(spec)(thumbnail, sampler.width, sampler.height)


class TrialRunner:
    """Trains networks on `scenes`, and tests them on the proposals of `test_frames`.

    Attributes:
        is_robot: The truth (N,) of the test proposals. One that is neither clearly on a robot nor
            clearly on the background is left out.
        proposals_a_frame: The mean number of all proposals in a test frame.
    """

    def __init__(
        self, scenes: SceneMaker, test_frames: list[LabelledFrame], device: str, seed: int
    ) -> None:
        self._scenes, self._device, self._seed = scenes, device, seed
        self._test_boxes: dict[Path, list[Row]] = {}
        is_robot, proposal_count = [], 0
        for frame in test_frames:
            image = read_image(frame.path)
            boxes = Detections.from_rows(propose(FourTapSampler(image))).xyxy
            robots = true_boxes(frame.objects, ROBOT) * (image.size * 2)
            overlap = box_iou(boxes, robots).max(1, initial=0)
            is_clear = (overlap >= PATCHES.object_iou) | (overlap < PATCHES.background_iou)
            self._test_boxes[frame.path] = boxes[is_clear].tolist()
            is_robot += (overlap[is_clear] >= PATCHES.object_iou).tolist()
            proposal_count += len(boxes)
        if len(set(is_robot)) < 2:
            raise InputError(
                "too few frames to test on: their proposals must include robots and background"
            )
        self.is_robot = np.array(is_robot)
        self.proposals_a_frame = proposal_count / len(test_frames)

    def run(
        self, spec: VerifierSpec, schedule: Schedule, checkpoint: Path, batch: int = SETTINGS.batch
    ) -> Trial:
        """Train one network, then score and time its exported form."""
        spec = spec.model_copy(update={"context": SETTINGS.context})
        model = SCANLINES.with_model(verifier=spec).model
        cutter = PatchCutter(self._scenes, ScanlineProposer(model.proposer), model, PATCHES)
        pool = PatchPool(cutter, batch, schedule.steps, np.random.default_rng(self._seed))
        torch.manual_seed(self._seed)
        network = build_verifier(spec)
        fit_to_patches(network, _class_loss, pool, schedule, self._device, self._seed, checkpoint)
        with tempfile.TemporaryDirectory() as folder:
            export_verifier(network, spec, Path(folder))
            exported = load_verifier(spec, Path(folder))
        shape = (max(round(self.proposals_a_frame), 1), 3, spec.patch_size, spec.patch_size)
        patches = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
        return Trial(
            spec.architecture,
            spec.patch_size,
            sum(weight.numel() for weight in network.parameters()),
            schedule.steps,
            self._balanced_accuracy(exported, spec),
            median_ms(lambda: exported(patches[:1]), SETTINGS.timing_seconds),
            median_ms(lambda: exported(patches), SETTINGS.timing_seconds),
        )

    def _balanced_accuracy(self, verifier: Callable[[Array], Array], spec: VerifierSpec) -> float:
        logits = []
        for path, boxes in self._test_boxes.items():
            if boxes:
                sampler = FourTapSampler(read_image(path))
                windows = windows_around(boxes, spec, sampler.width)
                logits.append(
                    verifier(sampler.cut(windows, spec.patch_size, spec.patch_size))[:, 0]
                )
        says_robot = np.concatenate(logits) > SETTINGS.robot_logit
        return float(balanced_accuracy_score(self.is_robot, says_robot))


def _class_loss(outputs: Tensor, batch: Batch) -> Tensor:
    is_robot = (batch["overlap"] >= PATCHES.object_iou).float()
    weight = outputs.new_tensor(SETTINGS.robot_weight)
    return binary_cross_entropy_with_logits(outputs[:, 0], is_robot, pos_weight=weight)
