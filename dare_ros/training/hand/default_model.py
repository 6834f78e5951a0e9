"""The shipped model's recipe: renders alone, with public photos as backgrounds."""

import multiprocessing
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import PAPER_TREE, POSES
from dare_ros.simulation.scenes import random_scene
from dare_ros.simulation.signs import FORMS
from dare_ros.training.calibration import Predictions, calibrated
from dare_ros.training.hand.fitting import Course, train_locator, train_reader
from dare_ros.training.hand.model import HandModel, hand_tree
from dare_ros.training.hand.moments import PHOTO_SIZE, rendered
from onboard_common.arrays import Array
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame, find_images, read_image
from onboard_common.images.scaling import resample
from onboard_common.progress import track
from onboard_common.training.loop import Schedule, find_device

LOCATOR_STEPS, LOCATOR_RATE = 11000, 3e-3
READER_STEPS, READER_RATE = 8500, 1e-3
SCENES_A_CLASS = 30
MAX_PHOTOS = 500


@dataclass(frozen=True)
class Rebuild:
    photos: tuple[Path, ...]
    effort: float
    seed: int
    device: str


def training_photos(folder: Path) -> tuple[Path, ...]:
    """Photos whose number divides by 3 are kept for testing."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    numbered = ((path, re.search(r"\d+$", path.stem)) for path in find_images(folder))
    photos = tuple(path for path, number in numbered if not number or int(number[0]) % 3)
    if not 0 < len(photos) <= MAX_PHOTOS:
        raise InputError(
            f"{folder}: {len(photos)} photos to train on; 1 to {MAX_PHOTOS} are allowed"
        )
    return photos


def _load(paths: Sequence[Path]) -> list[Array]:
    return [resample(read_image(path).bgr(), PHOTO_SIZE) for path in paths]


def _start(job: Rebuild) -> HandModel:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(job.seed)
    return HandModel.new(hand_tree(PAPER_TREE, list(FORMS)), POSES, ["mosaic"])


def _course(job: Rebuild, steps: int, rate: float, work: Path) -> Course:
    schedule = Schedule(max(round(steps * job.effort), 1), rate)
    source = rendered(_load(job.photos))
    return Course(source, list(FORMS), schedule, job.seed, find_device(job.device), work)


def _locate(job: Rebuild, work: Path, model: HandModel | None = None) -> None:
    model = model or _start(job)
    train_locator(model.locator, model.record, _course(job, LOCATOR_STEPS, LOCATOR_RATE, work))


def rebuild(job: Rebuild, folder: Path, work: Path) -> DiverManifest:
    """Each network has a core to itself, as rendering is serial."""
    model, course = _start(job), _course(job, READER_STEPS, READER_RATE, work)
    other = multiprocessing.get_context("spawn").Process(target=_locate, args=(job, work))
    other.start()
    try:
        train_reader(model.reader, course)
        other.join()
    finally:
        other.terminate()
    _locate(job, work, model)  # picks up the finished checkpoint
    manifest = model.export(course.source, folder, work)

    classifier, random = Classifier(folder), np.random.default_rng([job.seed, 3])
    truth = PAPER_TREE.labels * max(round(SCENES_A_CLASS * min(job.effort, 1)), 1)
    pairs = (random_scene(label, random).pair(random) for label in track(truth, "calibrating"))
    actions = [classifier.classify(Frame(left), Frame(right)) for left, right in pairs]
    found: dict[str, Predictions] = {manifest.precision: Predictions(actions, truth)}
    return calibrated(manifest, found, "rendered scenes that did not train")
