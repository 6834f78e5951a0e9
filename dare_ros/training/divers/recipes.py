"""How the shipped detectors are trained.

1. A bank of scenes is made, each with DINOv2's features.
2. The detection head is trained on those features.
3. The small network of `fast` is trained further, with that head as its teacher.
4. `default` is the ensemble of both.

Each step leaves its result in the job's work folder, so a later step or a resumed run reuses it.
"""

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
from dare_ros.signs.models import FAST_MODEL
from dare_ros.simulation.signs import Random
from dare_ros.training.divers import backbone
from dare_ros.training.divers.bank import FEATURES, PIXELS, SMALL_GRID, Example, SceneBank
from dare_ros.training.divers.ensemble import Ensemble
from dare_ros.training.divers.export import export_default, export_fast, stored_network
from dare_ros.training.divers.fitting import completed_labels, detection_loss, without_hand_slivers
from dare_ros.training.divers.network import DetectionHead, FastNetwork
from dare_ros.training.divers.real_frames import hold_back, read_frames
from dare_ros.training.divers.scenes import DiverScenes, Source, choose
from dare_ros.training.divers.scoring import calibrated_record, curves
from dare_ros.training.divers.views import random_warp, warped_scene
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import note, track
from onboard_common.training.detection.degradation import shift_colours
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

Size = tuple[int, int]  # a width and a height in pixels


@dataclass(frozen=True)
class RecipeSettings:
    """The sizes and schedules of a rebuild at an effort of 1."""

    scenes: int = 17600
    """The number of scenes in the bank."""
    sizes: tuple[Size, ...] = (*[(320, 240)] * 3, (360, 200), (360, 220), (280, 280))
    """The bank's scenes take these sizes in turn, so that a batch can be of one size."""
    batch: int = 24
    head_schedule: Schedule = Schedule(steps=2400, learning_rate=4e-3, muon=True)  # noqa: RUF009
    fast_sizes: tuple[Size, ...] = ((288, 224), (352, 192))
    """The sizes at which the small network is trained."""
    fast_schedule: Schedule = Schedule(1800, learning_rate=4e-4, weight_decay=0.01)  # noqa: RUF009
    fast_pool_scenes: int = 5
    """How many of each of the small network's batches are new scenes of pools."""
    fast_recoloured_share: float = 0.4
    """The share of its other scenes whose colours are changed once more."""
    sampled_scenes: int = 64
    """The scenes from which the principal components and the ranges of int8 are taken."""


SETTINGS = RecipeSettings()
# Both detectors see the same picture. Frames that were held back replace the thresholds.
UNCALIBRATED = DetectorRecord(pixels=256 * 192, threshold=0.5, hand_threshold=0.4)


@dataclass(frozen=True)
class DetectorJob:
    """The data and the options of one rebuild."""

    frames: Sequence[LabelledFrame]
    held_back: Sequence[LabelledFrame]
    """These frames do not train. They set the thresholds."""
    people: Sequence[LabelledFrame]
    effort: float
    """Multiplies the numbers of scenes and of steps."""
    seed: int
    device: torch.device
    work: Path
    """The folder from which an interrupted run resumes."""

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
        sizes = len(SETTINGS.sizes)
        return math.ceil(SETTINGS.scenes * self.effort / sizes) * sizes

    def random(self, *stream: int) -> Random:
        """Return the random numbers of one scene or step, which a resumed run repeats."""
        return np.random.default_rng([self.seed, *stream])

    def scaled(self, schedule: Schedule) -> Schedule:
        """Return a schedule with its steps multiplied by the effort."""
        return replace(schedule, steps=math.ceil(schedule.steps * self.effort))

    def calibrated(self, path: Path) -> DetectorRecord:
        """Return the record of a written detector, with thresholds from the frames held back."""
        detector = DiverDetector(path, UNCALIBRATED)
        return calibrated_record(UNCALIBRATED, curves(detector, self.held_back))


def train_default(job: DetectorJob, folder: Path, fast: Path = FAST_MODEL) -> DetectorRecord:
    """Write the detector of `default` into `folder`, and return its record.

    Its small network is the detector of the model folder `fast`.
    """
    head = _trained_head(job, DiverScenes(job.frames, job.people))
    frozen = {FEATURES: job.backbone_file, SMALL_GRID: fast / DETECTOR_FILE}
    export_default(Ensemble(head), frozen, folder / DETECTOR_FILE)
    return job.calibrated(folder / DETECTOR_FILE)


def train_fast(job: DetectorJob, folder: Path) -> DetectorRecord:
    """Train the shipped `fast` further, write it into `folder`, and return its record.

    It learns from labels that the detection head has completed, and to predict DINOv2's features.
    """
    scenes = DiverScenes(job.frames, job.people)
    labels, features = _teachers_answers(job, _trained_head(job, scenes))
    network, _ = stored_network(FAST_MODEL / DETECTOR_FILE, job.work)
    assert isinstance(network, FastNetwork)
    feature_loss = FeatureLoss(features, network.merged)
    trained = nn.ModuleList([network, feature_loss])
    trained.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_at(step: int, random: Random) -> list[tuple[Example, Array]]:
        size = SETTINGS.fast_sizes[step % len(SETTINGS.fast_sizes)]
        stored = range(SETTINGS.batch - SETTINGS.fast_pool_scenes)
        return [_view_of_bank(job, labels, size, random) for _ in stored] + [
            _new_scene(scenes.pool_sources(), size, random)
            for _ in range(SETTINGS.fast_pool_scenes)
        ]

    def loss_at(step: int) -> Tensor:
        random = job.random(2, step)
        examples, tokens = zip(*batch_at(step, random), strict=True)
        loss: Tensor = detection_loss(network, examples, random) + feature_loss(np.stack(tokens))
        return loss

    fit(trained, loss_at, job.scaled(SETTINGS.fast_schedule), "training fast", job.work / "fast.pt")
    feature_loss.close()
    _average_weights(network, stored_network(FAST_MODEL / DETECTOR_FILE, job.work)[0])
    random, size = job.random(), SETTINGS.fast_sizes[0]
    views = (_view_of_bank(job, labels, size, random)[0] for _ in range(SETTINGS.sampled_scenes))
    export_fast(network, (view.inputs[PIXELS] for view in views), folder / DETECTOR_FILE)
    return job.calibrated(folder / DETECTOR_FILE)


def _average_weights(network: nn.Module, start: nn.Module) -> None:
    """Move the weights halfway back to where training began, which forgets less of other water."""
    for trained, original in zip(network.parameters(), start.parameters(), strict=True):
        trained.data.lerp_(original.data.to(trained.device), 0.5)


def _fill_bank(job: DetectorJob) -> None:
    backbone.export_backbone(job.backbone_file)
    workers = min(os.cpu_count() or 1, math.ceil(job.scene_count / 1000))
    note(f"making {job.scene_count} scenes in {workers} processes")
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.starmap(_fill_share_of_bank, [(job, worker, workers) for worker in range(workers)])


def _fill_share_of_bank(job: DetectorJob, worker: int, workers: int) -> None:
    cv2.setNumThreads(1)
    sources = DiverScenes(job.frames, job.people).general_sources()

    def make(number: int) -> Scene:
        random = job.random(number)
        return choose(sources, random).scene(SETTINGS.sizes[number % len(SETTINGS.sizes)], random)

    numbers = range(worker, job.scene_count, workers)
    shown = track(numbers, "making scenes") if worker == 0 else numbers
    job.bank.fill(shown, make, {FEATURES: OnnxNetwork(job.backbone_file)})


def _trained_head(job: DetectorJob, scenes: DiverScenes) -> DetectionHead:
    """Fill the bank and train the head on it, or pick up the head's finished checkpoint."""
    checkpoint, sizes = job.work / "head.pt", len(SETTINGS.sizes)
    if not checkpoint.exists():
        _fill_bank(job)
    # A scene's first random number chose its source, so the same choice can be made again here.
    sources = scenes.general_sources()
    repeats = np.array([choose(sources, job.random(n)).repeats for n in range(job.scene_count)])
    torch.manual_seed(job.seed)
    head = DetectionHead()
    head.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random, of_one_size = job.random(1, step), np.arange(step % sizes, job.scene_count, sizes)
        chances = repeats[of_one_size] / repeats[of_one_size].sum()
        numbers = random.choice(of_one_size, SETTINGS.batch, p=chances)
        batch = [without_hand_slivers(job.bank.read(each, head.inputs)) for each in numbers]
        return detection_loss(head, batch, random)

    fit(head, loss_at, job.scaled(SETTINGS.head_schedule), "training the head", checkpoint)
    return head


def _teachers_answers(job: DetectorJob, teacher: DetectionHead) -> tuple[list[Detections], Array]:
    """Return each scene's completed labels, and the principal components of its features."""

    def last_tokens(example: Example) -> Array:
        return example.inputs[FEATURES][..., -backbone.WIDTH :].astype(np.float32)

    count = job.scene_count
    sample = (job.bank.read(n, [FEATURES]) for n in range(min(SETTINGS.sampled_scenes, count)))
    pca = PCA(DISTILLED_CHANNELS, whiten=True)
    pca.fit(np.vstack([last_tokens(each).reshape(-1, backbone.WIDTH) for each in sample]))
    labels, features = [], np.empty((count, TOKEN_ROWS, TOKEN_COLUMNS, DISTILLED_CHANNELS), "f2")
    for number in track(range(count), "asking the teacher"):
        example = job.bank.read(number, [FEATURES])
        labels.append(completed_labels(teacher, example))
        tokens = last_tokens(example)
        leading = pca.transform(tokens.reshape(-1, backbone.WIDTH)).reshape(*tokens.shape[:2], -1)
        features[number] = cv2.resize(leading, (TOKEN_COLUMNS, TOKEN_ROWS))
    return labels, features


def _view_of_bank(
    job: DetectorJob, labels: Sequence[Detections], size: Size, random: Random
) -> tuple[Example, Array]:
    """Return a new view of any stored scene, and which of the teacher's tokens each place shows."""
    number = int(random.integers(len(labels)))
    stored = job.bank.read(number, [PIXELS])
    picture = stored.inputs[PIXELS]
    objects = replace(labels[number], xyxy=labels[number].xyxy / np.array(stored.size * 2, "f4"))
    zoom, roll = float(np.exp(random.uniform(-0.1, 0.35))), random.normal(0, 3)
    matrix = random_warp(picture, objects, size, zoom, roll, random)
    scene = warped_scene(picture, objects, matrix, size, random)
    is_recoloured = random.random() < SETTINGS.fast_recoloured_share
    pixels = shift_colours(scene.pixels, random) if is_recoloured else scene.pixels
    tokens = moved_tokens(number, matrix * (*stored.size, 1), *size, SOURCE_COLUMNS)
    return Example({PIXELS: pixels}, scene.objects, size), tokens


def _new_scene(sources: Sequence[Source], size: Size, random: Random) -> tuple[Example, Array]:
    """Return a scene that is not in the bank, and so shows none of the teacher's tokens."""
    scene = choose(sources, random).scene(size, random)
    return Example({PIXELS: scene.pixels}, scene.objects, size), scene.tokens
