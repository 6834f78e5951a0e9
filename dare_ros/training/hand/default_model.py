"""The recipe of the shipped model `default`, which `dare rebuild` runs.

The signs are learnt from renders alone. Real pictures serve as backgrounds and as examples of
`none`, and they train the detector.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from dare_ros.divers.detector import DIVER, RAISED
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.models import DEFAULT_MODEL
from dare_ros.signs.tree import NONE
from dare_ros.simulation.scenes import random_scene
from dare_ros.simulation.signs import FORMS
from dare_ros.training.calibration import calibrate_manifest
from dare_ros.training.divers import backbone
from dare_ros.training.divers.export import copy_detector
from dare_ros.training.divers.recipes import DetectorJob, train_default
from dare_ros.training.evaluation.measures import Evaluation, Prediction
from dare_ros.training.hand import networks
from dare_ros.training.hand.fitting import ReaderJob, train_reader
from dare_ros.training.hand.labelled_scenes import (
    PHOTO_SIZE,
    RecordedScene,
    SceneSampler,
    rendered_sampler,
)
from dare_ros.training.hand.model import export_reader, hand_tree, new_reader
from dare_ros.training.real_diver import RealDiver
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame, find_images, read_image
from onboard_common.images.scaling import resample
from onboard_common.models.folder import load_manifest
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.loop import Schedule, find_device


@dataclass(frozen=True)
class RebuildSettings:
    """The shipped reader's hyperparameters, and the rules for its data."""

    # Training steps at an effort of 1. Raising it trains longer.
    steps: int = 10000
    # Raising it learns faster and less steadily.
    learning_rate: float = 1e-3
    # Crops in a batch. Raising it gives steadier and slower steps.
    batch_size: int = 256
    # Renders of each class that set the threshold. It hangs on the rarest errors, so it needs many.
    # Raising it gives a steadier threshold.
    calibration_scenes: int = 180
    # The signs that both hands must show, held apart.
    paired_signs: tuple[str, ...] = ("mosaic",)
    # A photo never trains if the number that ends its name divides by this.
    # Raising it keeps fewer photos for testing.
    test_photo_divisor: int = 3
    # Background photos, which are all held in memory. Raising it allows more.
    max_photos: int = 500


SETTINGS = RebuildSettings()


@dataclass(frozen=True)
class RebuildJob:
    """The inputs of one rebuild."""

    photos: tuple[Path, ...]  # underwater backgrounds that show no sign
    divers: Path | None  # an export of diver boxes; without one, the shipped detector is kept
    people: Path | None  # an export of people in air, for the detector
    effort: float  # a factor on the number of training steps
    seed: int
    device: str

    @property
    def credits(self) -> list[str]:
        """The credits for the weights that the rebuild starts from or keeps."""
        if self.divers:
            return [networks.BACKBONE_CREDIT, backbone.CREDIT]
        return load_manifest(DEFAULT_MODEL, DiverManifest).credits


def training_photos(folder: Path) -> tuple[Path, ...]:
    """Return the photos in a folder that may train, leaving out those that are kept for testing."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    photos = tuple(path for path in find_images(folder) if not _is_test_photo(path))
    if not 0 < len(photos) <= SETTINGS.max_photos:
        raise InputError(
            f"{folder}: {len(photos)} photos to train on; 1 to {SETTINGS.max_photos} are allowed"
        )
    return photos


def _is_test_photo(path: Path) -> bool:
    number = re.search(r"\d+$", path.stem)
    return number is not None and int(number[0]) % SETTINGS.test_photo_divisor == 0


def rebuild(job: RebuildJob, folder: Path, work: Path) -> DiverManifest:
    """Train or copy the detector, train the sign reader, and set its threshold.

    The networks are written into `folder`, and the checkpoints into `work`.
    """
    device = find_device(job.device)
    frames: Sequence[LabelledFrame] = ()
    if job.divers:
        detector_job = DetectorJob.read(job.divers, job.people, job.effort, job.seed, device, work)
        detector, frames = train_default(detector_job, folder), detector_job.frames
    else:
        detector = copy_detector(DEFAULT_MODEL, folder)

    torch.manual_seed(job.seed)
    reader = new_reader(hand_tree(list(FORMS)))
    sampler = _make_sampler(job.photos, frames)
    steps = max(round(SETTINGS.steps * job.effort), 1)
    schedule = Schedule(steps, SETTINGS.learning_rate, muon=True)
    framing = train_reader(
        reader,
        ReaderJob(sampler, list(FORMS), schedule, SETTINGS.batch_size, job.seed, device, work),
    )
    manifest = export_reader(
        reader, framing, detector, SETTINGS.paired_signs, sampler, folder, work
    )

    evaluation = _evaluate_on_new_renders(folder, reader.tree.labels, job)
    split = "rendered scenes that did not train"
    return calibrate_manifest(manifest, {manifest.precision: evaluation}, split)


def _make_sampler(photos: Sequence[Path], frames: Sequence[LabelledFrame]) -> SceneSampler:
    """Return a sampler of renders, with real backgrounds, real divers and real negatives."""
    without_diver = [frame.path for frame in frames if not len(true_boxes(frame.objects, DIVER))]
    backgrounds = [
        resample(read_image(path).bgr(), PHOTO_SIZE) for path in [*photos, *without_diver]
    ]
    negatives = [RecordedScene(NONE, picture) for picture in backgrounds]
    for frame in frames:
        negatives += _negatives_in(frame)
    return rendered_sampler(backgrounds, negatives, RealDiver.all_in(frames))


def _negatives_in(frame: LabelledFrame) -> list[RecordedScene]:
    """Return each real hand, head and diver in a frame as a scene of `none`.

    None of them wears a CADDIAN glove, so none of them shows a sign.
    """
    objects = frame.objects
    boxes = objects.xyxy[~objects.data["ignored"] & (objects.class_id != RAISED)]
    if not len(boxes):
        return []
    picture = read_image(frame.path).bgr()
    height, width = picture.shape[:2]
    in_pixels = boxes * (width, height, width, height)
    return [RecordedScene(NONE, picture, hands=([tuple(box)], ())) for box in in_pixels]


def _evaluate_on_new_renders(folder: Path, labels: list[str], job: RebuildJob) -> Evaluation:
    """Run the exported model on whole pairs, from a random stream that training does not use."""
    classifier, random = Classifier(folder), np.random.default_rng([job.seed, 3])
    scenes_a_class = max(round(SETTINGS.calibration_scenes * min(job.effort, 1)), 1)
    predictions = []
    for label in track(labels * scenes_a_class, "calibrating"):
        scene = random_scene(label, random)
        # Bystanders are removed. Their sign or pose would count as an error even if rightly read.
        left, right = replace(scene, divers=scene.divers[:1]).pair(random)
        action = classifier.classify(Frame(left), Frame(right))
        predictions.append(Prediction(label, action.label, action.score))
    return Evaluation(predictions)
