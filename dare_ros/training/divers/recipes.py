"""How the shipped detectors are trained: `default` on a bank of scenes, then `fast` from it."""

import math
import multiprocessing
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor, nn

from dare_ros.divers.detector import DetectorRecord, DiverDetector
from dare_ros.signs.manifest import DETECTOR_FILE
from dare_ros.simulation.signs import Random
from dare_ros.training.divers import backbone
from dare_ros.training.divers.bank import Example, SceneBank
from dare_ros.training.divers.export import export_default, export_fast, stored_network
from dare_ros.training.divers.fitting import completed_labels, detection_loss, without_hand_slivers
from dare_ros.training.divers.network import DefaultHead, FastNetwork
from dare_ros.training.divers.real_frames import hold_back, read_frames
from dare_ros.training.divers.scenes import DiverScenes
from dare_ros.training.divers.scoring import calibrated_record, curves
from dare_ros.training.divers.views import random_warp, warped_scene
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import note, track
from onboard_common.training.detection.degradation import dye
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import (
    SOURCE_COLUMNS,
    TOKEN_COLUMNS,
    TOKEN_ROWS,
    Scene,
    moved_tokens,
)
from onboard_common.training.detection.teacher import DISTILLED_CHANNELS, FeatureLoss
from onboard_common.training.loop import Schedule, fit

SCENES = 21000
GENERAL_SHARE = 5 / 7  # of the scenes; the rest show black gloves near by
# Scene number N has the size SIZES[N % len(SIZES)], so that a batch can be of one size.
SIZES = ((448, 336), (504, 280), (448, 336), (504, 308), (448, 336), (392, 392))
BATCH = 24
DEFAULT_SCHEDULE = Schedule(steps=4200, learning_rate=4e-3, muon=True)
LAST_SCHEDULE = Schedule(steps=800, learning_rate=1.5e-3, muon=True)
DEFAULT_RECORD = DetectorRecord(
    pixels=448 * 336, multiple=backbone.TOKEN_PIXELS, threshold=0.5, hand_threshold=0.4
)

FAST_SIZES = ((288, 224), (352, 192))
FAST_SCHEDULE = Schedule(steps=2400, learning_rate=4e-4, weight_decay=0.01)
FAST_RECORD = DetectorRecord(pixels=320 * 224, threshold=0.6, hand_threshold=0.4)
FEATURE_WEIGHT = 1.0
SAMPLED_SCENES = 64  # for the principal components, and for the ranges of int8


@dataclass(frozen=True)
class DetectorJob:
    frames: Sequence[LabelledFrame]
    held_back: Sequence[LabelledFrame]  # these set the thresholds
    people: Sequence[LabelledFrame]
    effort: float  # the scenes and the steps, as a share of the usual
    seed: int
    device: torch.device
    work: Path  # where an interrupted run resumes from

    @staticmethod
    def read(
        divers: Path,
        people: Path | None,
        effort: float,
        seed: int,
        device: torch.device,
        work: Path,
    ) -> "DetectorJob":
        """Read the labelled exports, and hold some recordings back."""
        frames, held_back = hold_back(read_frames(divers, "train"))
        in_air = read_frames(people, "train") if people else []
        return DetectorJob(frames, held_back, in_air, effort, seed, device, work)

    @property
    def bank(self) -> SceneBank:
        return SceneBank(self.work / "scenes")

    @property
    def backbone_file(self) -> Path:
        return self.work / "backbone.onnx"

    @property
    def scene_count(self) -> int:
        return math.ceil(SCENES * self.effort / len(SIZES)) * len(SIZES)

    def draw(self, number: int) -> tuple[Random, bool]:
        """Return a scene's random numbers, and whether it shows black gloves."""
        return np.random.default_rng(
            [self.seed, number]
        ), number >= GENERAL_SHARE * self.scene_count

    def scaled(self, schedule: Schedule) -> Schedule:
        return replace(schedule, steps=math.ceil(schedule.steps * self.effort))

    def calibrated(self, record: DetectorRecord, path: Path) -> DetectorRecord:
        return calibrated_record(record, curves(DiverDetector(path, record), self.held_back))


def _fill_bank(job: DetectorJob, first: int, step: int) -> None:
    cv2.setNumThreads(1)
    scenes, numbers = DiverScenes(job.frames, job.people), range(first, job.scene_count, step)

    def make(number: int) -> Scene:
        random, in_black = job.draw(number)
        return scenes.make(random, SIZES[number % len(SIZES)], in_black)

    shown = numbers if first else track(numbers, "making scenes")
    job.bank.fill(shown, make, OnnxNetwork(job.backbone_file))


def _trained_head(job: DetectorJob) -> DefaultHead:
    """Train the head, or pick up its finished checkpoint."""
    torch.manual_seed(job.seed)
    head = DefaultHead()
    head.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([job.seed, 1, step])
        numbers = random.choice(np.arange(step % len(SIZES), job.scene_count, len(SIZES)), BATCH)
        return detection_loss(head, [job.bank.read(each) for each in numbers], random)

    fit(head, loss_at, job.scaled(DEFAULT_SCHEDULE), "training default", job.work / "default.pt")
    return head


def _refine_head(job: DetectorJob, head: DefaultHead) -> None:
    """Finish on real frames above all, whose gloves no render matches."""
    scenes = DiverScenes(job.frames, job.people)
    weights = np.array([scenes.source(*job.draw(each)).emphasis for each in range(job.scene_count)])

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([job.seed, 3, step])
        numbers = np.arange(step % len(SIZES), job.scene_count, len(SIZES))
        drawn = random.choice(numbers, BATCH, p=weights[numbers] / weights[numbers].sum())
        batch = [without_hand_slivers(job.bank.read(each)) for each in drawn]
        return detection_loss(head, batch, random)

    fit(head, loss_at, job.scaled(LAST_SCHEDULE), "refining default", job.work / "refined.pt")


def train_default(job: DetectorJob, folder: Path) -> DetectorRecord:
    """Write the detector of `default` into the model folder, and return its record."""
    backbone.export_backbone(job.backbone_file)
    workers = min(os.cpu_count() or 1, math.ceil(job.scene_count / 1000))
    note(f"making {job.scene_count} scenes in {workers} processes")
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.starmap(_fill_bank, [(job, first, workers) for first in range(workers)])
    _refine_head(job, head := _trained_head(job))
    export_default(head, job.backbone_file, folder / DETECTOR_FILE)
    return job.calibrated(DEFAULT_RECORD, folder / DETECTOR_FILE)


def _teachers_answers(job: DetectorJob) -> tuple[list[Detections], Array]:
    """Return each scene's completed labels, and the principal components of its features."""
    teacher, count = _trained_head(job), job.scene_count
    sample = [job.bank.read(each).features for each in range(min(SAMPLED_SCENES, count))]
    tokens = np.vstack(
        [each[..., -backbone.WIDTH :].reshape(-1, backbone.WIDTH) for each in sample]
    )
    pca = PCA(DISTILLED_CHANNELS, whiten=True).fit(tokens.astype(np.float32))
    labels, features = [], np.empty((count, TOKEN_ROWS, TOKEN_COLUMNS, DISTILLED_CHANNELS), "f2")
    for number in track(range(count), "asking the teacher"):
        example = job.bank.read(number)
        labels.append(completed_labels(teacher, example))
        last = example.features[..., -backbone.WIDTH :].astype(np.float32)
        leading = pca.transform(last.reshape(-1, backbone.WIDTH)).reshape(*last.shape[:2], -1)
        features[number] = cv2.resize(leading, (TOKEN_COLUMNS, TOKEN_ROWS))
    return labels, features


def _students_view(
    job: DetectorJob, labels: Sequence[Detections], size: tuple[int, int], random: Random
) -> tuple[Example, Array]:
    """Return a new view of any scene, and which of the teacher's tokens each place shows."""
    number = int(random.integers(len(labels)))
    example = job.bank.read(number, with_features=False)
    own = example.pixels.shape[1::-1]
    objects = replace(labels[number], xyxy=labels[number].xyxy / np.array(own * 2, np.float32))
    zoom = float(np.exp(random.uniform(-0.1, 0.35)))
    matrix = random_warp(example.pixels, objects, size, zoom, random.normal(0, 3), random)
    scene = warped_scene(example.pixels, objects, matrix, size, random)
    pixels = dye(scene.pixels, random) if random.random() < 0.4 else scene.pixels
    tokens = moved_tokens(number, matrix * (*own, 1), *size, SOURCE_COLUMNS)
    return replace(example, pixels=pixels, objects=scene.objects), tokens


def train_fast(job: DetectorJob, start: Path, folder: Path) -> DetectorRecord:
    """After `train_default`, train the small detector of the model `start` further.

    It learns from labels that `default` has completed, and to predict the backbone's features.
    """
    labels, features = _teachers_answers(job)
    network = stored_network(start / DETECTOR_FILE, job.work / "unused.onnx")
    assert isinstance(network, FastNetwork)
    feature_loss = FeatureLoss(features, network.merged)
    trained = nn.ModuleList([network, feature_loss])
    trained.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random, size = np.random.default_rng([job.seed, 2, step]), FAST_SIZES[step % 2]
        views = [_students_view(job, labels, size, random) for _ in range(BATCH)]
        loss = detection_loss(network, [example for example, _ in views], random)
        distilled: Tensor = feature_loss(np.stack([tokens for _, tokens in views]))
        return loss + FEATURE_WEIGHT * distilled

    fit(trained, loss_at, job.scaled(FAST_SCHEDULE), "training fast", job.work / "fast.pt")
    feature_loss.close()
    random = np.random.default_rng(job.seed)
    views = (_students_view(job, labels, FAST_SIZES[0], random) for _ in range(SAMPLED_SCENES))
    export_fast(network, (example.pixels for example, _ in views), folder / DETECTOR_FILE)
    return job.calibrated(FAST_RECORD, folder / DETECTOR_FILE)
