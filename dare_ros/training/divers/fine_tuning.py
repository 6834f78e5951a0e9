"""`dare train-detector`: adapt a model's detector to a team's own boxed frames."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from natsort import natsorted
from torch import Tensor

from dare_ros.divers.detector import CLASSES, DIVER, DetectorRecord, DiverDetector, input_size
from dare_ros.signs.manifest import DETECTOR_FILE, DiverManifest
from dare_ros.signs.models import Model
from dare_ros.training.calibration import evenly_spaced
from dare_ros.training.divers.bank import PIXELS, SceneBank
from dare_ros.training.divers.ensemble import Ensemble, Network
from dare_ros.training.divers.export import FrozenFiles, export_default, export_fast, stored_network
from dare_ros.training.divers.fitting import completed_labels, detection_loss
from dare_ros.training.divers.real_frames import with_attributes
from dare_ros.training.divers.rendered_frames import rendered_frame
from dare_ros.training.divers.scenes import Source, any_of
from dare_ros.training.divers.scoring import curves, with_figures
from onboard_common.errors import InputError
from onboard_common.images.contrast import normalise_contrast
from onboard_common.images.frames import read_image
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import note, track
from onboard_common.training.box_labels import read_box_labels
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.detection.precision_recall import Curve
from onboard_common.training.detection.scenes import Scene
from onboard_common.training.loop import Schedule, fit

# What labellers call our classes. Nobody labels raised hands, so that class stays as it was.
CLASS_NAMES = {
    "diver": ["diver", "scuba diver", "swimmer", "person", "human"],
    "head": ["head"],
    "hand": ["hand", "glove"],
}


@dataclass(frozen=True)
class FineTuningSettings:
    """The sizes of a fine-tuning at an effort of 1, which takes about a minute on two cores."""

    min_frames: int = 10
    held_share: float = 0.25
    """The share of the frames that is held back if the export has no validation split."""
    max_held_frames: int = 100
    """No more frames than this are measured, to save time."""
    scenes: int = 600
    """The number of augmented scenes that are made from the frames."""
    rendered_every: int = 4
    """One scene in so many is a render, so that signs and poses are not forgotten."""
    degraded_share: float = 0.5
    """The share of the scenes that are blurred, hazed or recoloured."""
    batch: int = 16
    steps: int = 160
    learning_rate: float = 2e-4
    range_scenes: int = 48
    """The scenes from which the ranges of `fast`'s int8 activations are taken."""


SETTINGS = FineTuningSettings()


@dataclass(frozen=True)
class Split:
    """A team's frames, divided into those that train and those that measure."""

    training: list[LabelledFrame]
    held_back: list[LabelledFrame]
    description: str


@dataclass(frozen=True)
class Outcome:
    """The new model's manifest, and each class's precision-recall curve on the frames held back."""

    manifest: DiverManifest
    split: Split
    before: dict[int, Curve]
    after: dict[int, Curve]


def _read(data: Path, split: str, diver_names: Sequence[str]) -> list[LabelledFrame]:
    """Read one split. A class that it names but never boxes counts as unlabelled, not as absent."""
    images = read_box_labels(data, split, CLASS_NAMES | {"diver": diver_names})
    boxed = {name for image in images for name, boxes in image.boxes.items() if len(boxes)}
    frames = []
    for image in images:
        crowds = {name: regions for name, regions in image.crowds.items() if name in boxed}
        frame = LabelledFrame.of(replace(image, crowds=crowds), CLASSES)
        frames.append(replace(frame, objects=with_attributes(frame.objects)))
    return frames


def read_split(data: Path, diver_class: str | None = None) -> Split:
    """Read an export. Its own validation split is held back, or else the last frames by name.

    Neighbouring frames are near-duplicates, so a random split would flatter the result.
    `diver_class` lists the export's names for a diver, with commas, if they are unusual ones.
    """
    diver_names = diver_class.split(",") if diver_class else CLASS_NAMES["diver"]
    frames = _read(data, "train", diver_names)
    trained = {frame.path for frame in frames}
    try:
        held_back = [each for each in _read(data, "val", diver_names) if each.path not in trained]
    except InputError as error:
        note(f"no validation split is used: {error}")
        held_back = []
    if len(frames) < (needed := SETTINGS.min_frames):
        raise InputError(f"{data}: {len(frames)} frames to train on; {needed} are needed")
    description = "the export's validation split"
    if not held_back:
        frames = natsorted(frames, key=lambda frame: frame.path)
        first_held = len(frames) - math.ceil(SETTINGS.held_share * len(frames))
        frames, held_back = frames[:first_held], frames[first_held:]
        description = "the last quarter of the frames, by name"
    held_back = evenly_spaced(held_back, SETTINGS.max_held_frames)
    for own, name in ((frames, "to train on"), (held_back, f"held back ({description})")):
        if not any(len(true_boxes(frame.objects, DIVER)) for frame in own):
            raise InputError(f"{data}: no diver is boxed in the frames {name}")
    return Split(frames, held_back, description)


def _fill_bank(
    bank: SceneBank,
    frames: Sequence[LabelledFrame],
    record: DetectorRecord,
    frozen: FrozenFiles,
    count: int,
    seed: int,
) -> None:
    size = input_size(read_image(frames[0].path).size, record)
    own = Source(any_of(frames), share=1, near_share=0.3, max_zoom=2, rolled_share=0.05)
    rendered = replace(own, make=lambda random: rendered_frame(random, ()), rolled_share=0.35)

    def make(number: int) -> Scene:
        random = np.random.default_rng([seed, number])
        source = own if number % SETTINGS.rendered_every else rendered
        if random.random() < SETTINGS.degraded_share:
            return source.scene(size, random)
        scene = source.clear_scene(size, random)
        return replace(scene, pixels=normalise_contrast(scene.pixels))

    networks = {name: OnnxNetwork(file) for name, file in frozen.items()}
    # ONNX Runtime releases the GIL, so threads are enough.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        jobs = [pool.submit(bank.fill, [number], make, networks) for number in range(count)]
        try:
            for job in track(jobs, "making scenes"):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _train(network: Network, bank: SceneBank, count: int, steps: int, seed: int) -> None:
    """Train on the bank. What the data leaves unlabelled is labelled by the network as it was."""
    labels = [completed_labels(network, bank.read(each, network.inputs)) for each in range(count)]
    network.to(memory_format=torch.channels_last)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, 1, step])
        numbers = random.integers(count, size=SETTINGS.batch)
        batch = [replace(bank.read(n, network.inputs), objects=labels[n]) for n in numbers]
        return detection_loss(network, batch, random)

    schedule = Schedule(steps, SETTINGS.learning_rate, weight_decay=0.0)
    fit(network, loss_at, schedule, "training the detector")


def fine_tune(
    start: Model, split: Split, effort: float, seed: int, folder: Path, work: Path
) -> Outcome:
    """Write the model `start` into `folder`, with its detector trained further on `split`.

    Of `default`, only the detection head learns. All of `fast` does.
    """
    if not (record := start.manifest.detector):
        raise InputError(f"model {start.folder}: it has no detector; use `default` or `fast`")
    torch.manual_seed(seed)
    network, frozen = stored_network(start.detector_file, work)

    bank, count = SceneBank(work / "scenes"), math.ceil(SETTINGS.scenes * effort)
    _fill_bank(bank, split.training, record, frozen, count, seed)
    _train(network, bank, count, math.ceil(SETTINGS.steps * effort), seed)

    start.copy_sign_reader(folder)
    if isinstance(network, Ensemble):
        export_default(network, frozen, folder / DETECTOR_FILE)
    else:
        scenes = (bank.read(each, [PIXELS]) for each in range(min(count, SETTINGS.range_scenes)))
        export_fast(network, (scene.inputs[PIXELS] for scene in scenes), folder / DETECTOR_FILE)

    before, after = (
        curves(DiverDetector(path, record, torch.get_num_threads()), split.held_back)
        for path in (start.detector_file, folder / DETECTOR_FILE)
    )
    record = with_figures(record, after[DIVER], split.description)
    return Outcome(start.manifest.with_detector(record), split, before, after)
