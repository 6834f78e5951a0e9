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
from dare_ros.training.divers.bank import SceneBank
from dare_ros.training.divers.export import export_default, export_fast, stored_network
from dare_ros.training.divers.fitting import completed_labels, detection_loss
from dare_ros.training.divers.network import DefaultHead, Network
from dare_ros.training.divers.real_frames import with_attributes
from dare_ros.training.divers.rendered_frames import rendered_frame
from dare_ros.training.divers.scenes import HAND_PIXELS, Source, any_of
from dare_ros.training.divers.scoring import curves, with_figures
from dare_ros.training.murk import murky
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
FEWEST_FRAMES = 10
HELD_SHARE = 0.25
MAX_HELD_FRAMES = 100
SCENES = 600
RENDERED_EVERY = 4  # one scene in so many is a render, so that signs and poses are not forgotten
BATCH = 16
RANGE_SCENES = 48  # for the ranges of int8
SCHEDULE = Schedule(steps=160, learning_rate=2e-4, weight_decay=0.0)


@dataclass(frozen=True)
class Split:
    training: list[LabelledFrame]
    held_back: list[LabelledFrame]
    description: str


@dataclass(frozen=True)
class Outcome:
    manifest: DiverManifest
    split: Split
    before: dict[int, Curve]  # of each class, on the frames held back
    after: dict[int, Curve]


def _read(data: Path, split: str) -> list[LabelledFrame]:
    frames = (LabelledFrame.of(each, CLASSES) for each in read_box_labels(data, split, CLASS_NAMES))
    return [replace(frame, objects=with_attributes(frame.objects)) for frame in frames]


def read_split(data: Path) -> Split:
    """Read an export. Its own validation split is held back, or else the last frames by name.

    Neighbouring frames are near-duplicates, so a random split would flatter the result.
    """
    frames = _read(data, "train")
    trained = {frame.path for frame in frames}
    try:
        held_back = [frame for frame in _read(data, "val") if frame.path not in trained]
    except InputError as error:
        note(f"no validation split is used: {error}")
        held_back = []
    if len(frames) < FEWEST_FRAMES:
        raise InputError(f"{data}: {len(frames)} frames to train on; {FEWEST_FRAMES} are needed")
    description = "the export's validation split"
    if not held_back:
        frames = natsorted(frames, key=lambda frame: frame.path)
        first_held = len(frames) - math.ceil(HELD_SHARE * len(frames))
        frames, held_back = frames[:first_held], frames[first_held:]
        description = "the last quarter of the frames, by name"
    held_back = evenly_spaced(held_back, MAX_HELD_FRAMES)
    for own, name in ((frames, "to train on"), (held_back, f"held back ({description})")):
        if not any(len(true_boxes(frame.objects, DIVER)) for frame in own):
            raise InputError(f"{data}: no diver is boxed in the frames {name}")
    return Split(frames, held_back, description)


def _fill_bank(
    bank: SceneBank,
    frames: Sequence[LabelledFrame],
    record: DetectorRecord,
    backbone: OnnxNetwork | None,
    count: int,
    seed: int,
) -> None:
    size = input_size(read_image(frames[0].path).size, record)
    own = Source(any_of(frames), share=1, near_share=0.3, max_zoom=2, rolled_share=0.05)
    rendered = replace(own, make=lambda random: rendered_frame(random, ()), rolled_share=0.35)

    def make(number: int) -> Scene:
        random = np.random.default_rng([seed, number])
        scene = (own if number % RENDERED_EVERY else rendered).scene(size, random)
        is_degraded = random.random() < 0.5
        pixels = scene.pixels
        pixels = murky(pixels, random, HAND_PIXELS) if is_degraded else normalise_contrast(pixels)
        return replace(scene, pixels=pixels)

    # ONNX Runtime releases the GIL, so threads are enough.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        jobs = [pool.submit(bank.fill, [number], make, backbone) for number in range(count)]
        try:
            for job in track(jobs, "making scenes"):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _train(network: Network, bank: SceneBank, count: int, schedule: Schedule, seed: int) -> None:
    """Train on the bank. What the data leaves unlabelled is labelled by the network as it was."""
    labels = [completed_labels(network, bank.read(number)) for number in range(count)]
    network.to(memory_format=torch.channels_last)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, 1, step])
        numbers = random.integers(count, size=BATCH)
        batch = [replace(bank.read(each), objects=labels[each]) for each in numbers]
        return detection_loss(network, batch, random)

    fit(network, loss_at, schedule, "training the detector")


def fine_tune(
    start: Model, data: Path, effort: float, seed: int, folder: Path, work: Path
) -> Outcome:
    """Write the model `start` into `folder`, with its detector trained further on `data`."""
    if not (record := start.manifest.detector):
        raise InputError(f"model {start.folder}: it has no detector; use `default` or `fast`")
    split, count, bank = read_split(data), math.ceil(SCENES * effort), SceneBank(work / "scenes")
    torch.manual_seed(seed)
    network = stored_network(start.detector_file, backbone_file := work / "backbone.onnx")
    backbone = OnnxNetwork(backbone_file) if isinstance(network, DefaultHead) else None
    _fill_bank(bank, split.training, record, backbone, count, seed)
    _train(network, bank, count, replace(SCHEDULE, steps=math.ceil(SCHEDULE.steps * effort)), seed)

    start.copy_sign_reader(folder)
    if isinstance(network, DefaultHead):
        export_default(network, backbone_file, folder / DETECTOR_FILE)
    else:
        pictures = (bank.read(number).pixels for number in range(min(count, RANGE_SCENES)))
        export_fast(network, pictures, folder / DETECTOR_FILE)
    before, after = (
        curves(DiverDetector(path, record, torch.get_num_threads()), split.held_back)
        for path in (start.detector_file, folder / DETECTOR_FILE)
    )
    record = with_figures(record, after[DIVER], split.description)
    return Outcome(start.manifest.with_detector(record), split, before, after)
