"""Training patches for a verifier, cut around the proposals that its proposer really makes."""

from dataclasses import dataclass

import numpy as np

from nao_detector_ros.detection.boxes import windows_around
from nao_detector_ros.detection.manifest import ProposerSpec, VerifierSpec
from nao_detector_ros.detection.proposers import Proposer
from nao_detector_ros.detection.sampling import Sampler
from nao_detector_ros.training.colours import recolour
from nao_detector_ros.training.scenes import FULL_SIZE, HEIGHT, WIDTH, Scene, SceneMaker
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import Frame

MAX_ROBOT_PATCHES = 6
MAX_BACKGROUND_PATCHES = 8
BACKGROUND_OVERLAP = 0.2


@dataclass(frozen=True)
class Patches:
    pixels: Array  # uint8 (count, 3, size, size)
    overlap: Array  # of each proposal with its nearest robot
    boxes: Array  # that robot, in half-windows from the patch's centre


@dataclass(frozen=True)
class PatchCutter:
    scenes: SceneMaker
    proposer: Proposer
    proposer_spec: ProposerSpec
    verifier_spec: VerifierSpec

    def __call__(self, random: np.random.Generator) -> Patches:
        """The patches of one new scene."""
        scene = self.scenes.make(random)
        sampler = Sampler(Frame(scene.pixels))
        thumbnail = sampler.whole(self.proposer_spec.width, self.proposer_spec.height)
        if (
            self.proposer_spec.file
        ):  # a network knows these frames too well to err on them as they are
            recolour(thumbnail[0], random)
        proposals = np.vstack(
            [
                self.proposer(thumbnail, WIDTH, HEIGHT)[0],
                _jitter(scene.robots, random),
                _anywhere(random),
            ]
        )
        proposals = proposals[_worth_learning(proposals, scene, random)]
        table = box_iou(proposals, np.vstack([scene.robots, np.zeros((1, 4), np.float32)]))
        nearest = np.vstack([scene.robots, FULL_SIZE])[table.argmax(1)]
        windows = windows_around(proposals, self.verifier_spec.context)
        size = self.verifier_spec.patch_size
        corner, extent = np.tile(windows[:, :2], 2), np.tile(windows[:, 2:] - windows[:, :2], 2)
        return Patches(
            sampler.cut(windows, size, size).astype(np.uint8),
            table.max(1),
            2 * (nearest - corner) / extent - 1,
        )


def _jitter(robots: Array, random: np.random.Generator) -> Array:
    """Rough boxes around each robot: a proposer is tighter on frames that it was trained on."""
    boxes = np.repeat(robots, 2, axis=0)
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    roughness = random.uniform(0.05, 0.22, (len(boxes), 1))
    moved: Array = (boxes + sides * roughness * random.normal(0, 1, boxes.shape)).clip(0, FULL_SIZE)
    return moved.astype(np.float32)


def _anywhere(random: np.random.Generator) -> Array:
    """A box at random: in a new venue the proposer errs on things that it gets right here."""
    centre = random.uniform(0, 1, 2) ** (1, 2) * (WIDTH, HEIGHT)  # clutter is high in the frame
    half = np.exp(random.uniform(np.log(15), np.log(150))) * np.array([random.uniform(0.4, 1), 1])
    box: Array = np.hstack([centre - half, centre + half]).clip(0, FULL_SIZE)
    return box.astype(np.float32)


def _worth_learning(proposals: Array, scene: Scene, random: np.random.Generator) -> Array:
    on_robot = box_iou(proposals, scene.robots).max(1, initial=0)
    on_unsure = box_iou(proposals, scene.unsure).max(1, initial=0)
    usable = (on_unsure <= np.maximum(on_robot, 0.1)) & (
        (proposals[:, 2:] - proposals[:, :2]).min(1) > 4
    )
    robots = random.permutation(np.flatnonzero(usable & (on_robot >= BACKGROUND_OVERLAP)))
    background = random.permutation(np.flatnonzero(usable & (on_robot < BACKGROUND_OVERLAP)))
    return np.concatenate([robots[:MAX_ROBOT_PATCHES], background[:MAX_BACKGROUND_PATCHES]])


class PatchPool:
    """The latest patches. Background is drawn more often the more it fooled the network."""

    def __init__(self, cutter: PatchCutter, capacity: int, random: np.random.Generator) -> None:
        size = cutter.verifier_spec.patch_size
        self._cutter = cutter
        self._pixels = np.zeros((capacity, 3, size, size), np.uint8)
        self._overlap = np.zeros(capacity, np.float32)
        self._boxes = np.zeros((capacity, 4), np.float32)
        self._priority = np.zeros(capacity)
        self._written = 0
        self.refresh(capacity, random)

    def __len__(self) -> int:
        return len(self._pixels)

    def refresh(self, count: int, random: np.random.Generator) -> None:
        """Replace about `count` of the oldest patches."""
        goal = self._written + count
        while self._written < goal:
            fresh = self._cutter(random)
            slots = (self._written + np.arange(len(fresh.pixels))) % len(self._pixels)
            self._pixels[slots], self._overlap[slots], self._boxes[slots] = (
                fresh.pixels,
                fresh.overlap,
                fresh.boxes,
            )
            self._priority[slots] = 1
            self._written += len(slots)

    def draw(self, count: int, random: np.random.Generator) -> tuple[Array, Patches]:
        """Slots and their patches, as floats, freshly coloured and half of them mirrored."""
        cumulative = self._priority.cumsum()
        slots = np.searchsorted(cumulative, random.random(count) * cumulative[-1])
        pixels, boxes = self._pixels[slots].astype(np.float32), self._boxes[slots]
        pixels[::2] = pixels[::2, :, :, ::-1]
        boxes[::2, ::2] = -boxes[::2, 2::-2]
        for patch in pixels:
            recolour(patch, random)
        return slots, Patches(pixels, self._overlap[slots], boxes)

    def remember_scores(self, slots: Array, scores: Array) -> None:
        background = self._overlap[slots] < BACKGROUND_OVERLAP
        self._priority[slots[background]] = 0.3 + 2 * scores[background]

    def forget_scores(self) -> None:
        self._priority[:] = 1
