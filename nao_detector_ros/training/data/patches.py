"""Training patches for a verifier, cut around the proposals that its proposer really makes."""

from dataclasses import dataclass

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.detector import sampler_class
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.detection.proposers import Proposer
from nao_detector_ros.detection.verifier import NO_JERSEY, windows_around
from nao_detector_ros.training.data.scenes import OWN_BODY, SceneMaker
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import Frame
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.labels import share_inside
from onboard_common.training.detection.scenes import FULL_SIZE, HEIGHT, NO_TOKEN, WIDTH, Scene

MAX_OBJECT_PATCHES = 10
MAX_BACKGROUND_PATCHES = 10
BACKGROUND_OVERLAP = 0.2
TOKENS_A_SIDE = 6
DEGRADED_TOGETHER = 4  # one at a time would cost more than the network does
GREY_CHANCE, CLEAN_CHANCE = 0.03, 0.25


def patch_type(size: int) -> np.dtype[np.void]:
    """A patch, and the object of its proposal's class that the proposal overlaps most."""
    return np.dtype(
        [
            ("pixels", np.uint8, (size, size, 3)),
            ("tokens", np.int32, (TOKENS_A_SIDE, TOKENS_A_SIDE)),
            ("class_id", np.int64),
            ("overlap", np.float32),
            ("box", np.float32, 4),  # in half-windows from the patch's centre
            ("jersey", np.int64),
            ("fallen", np.int64),
        ],
        align=True,
    )


@dataclass(frozen=True)
class PatchCutter:
    scenes: SceneMaker
    proposer: Proposer
    model: DetectorManifest

    def __call__(self, random: np.random.Generator) -> Array:
        """The patches of one new scene, of `patch_type`."""
        scene, spec = self.scenes.make(random), self.model.verifier
        sampler = sampler_class(self.model.sampling)(Frame(scene.pixels))
        known = scene.objects[scene.objects.class_id < spec.classes]
        truth, ignored = known[~known.data["ignored"]], known[known.data["ignored"]]
        own_body = _parts(scene.objects.of_class(OWN_BODY).xyxy, random)
        proposals = Detections.concatenate(
            [self._proposed(scene, random), _jitter(truth, random), own_body, _anywhere(random)]
        )
        table = box_iou(proposals.xyxy, truth.xyxy) * _same_class(proposals, truth)
        overlap = table.max(1, initial=0)
        doubt = share_inside(proposals.xyxy, ignored.xyxy) * _same_class(proposals, ignored)
        usable = (doubt.max(1, initial=0) < 0.4) | (overlap > 0.4)
        usable &= (proposals.xyxy[:, 2:] - proposals.xyxy[:, :2]).min(1) > 4
        objects = random.permutation(np.flatnonzero(usable & (overlap >= BACKGROUND_OVERLAP)))
        background = random.permutation(np.flatnonzero(usable & (overlap < BACKGROUND_OVERLAP)))
        kept = np.concatenate([objects[:MAX_OBJECT_PATCHES], background[:MAX_BACKGROUND_PATCHES]])
        rows = windows_around(proposals.xyxy[kept].tolist(), spec, WIDTH)
        patches = np.zeros(len(kept), patch_type(spec.patch_size))
        windows: Array = np.array(rows).reshape(-1, 4)
        pixels = sampler.cut(rows, spec.patch_size, spec.patch_size).astype(np.uint8)
        for patch, planes in zip(patches["pixels"], pixels, strict=True):
            patch[:] = cv2.merge(list(planes))
        patches["tokens"] = _tokens_in(scene, windows)
        patches["class_id"], patches["overlap"] = proposals.class_id[kept], overlap[kept]
        if len(truth):
            nearest = truth[table[kept].argmax(1)]
            corner, extent = np.tile(windows[:, :2], 2), np.tile(windows[:, 2:] - windows[:, :2], 2)
            patches["box"] = 2 * (nearest.xyxy - corner) / extent - 1
            patches["jersey"], patches["fallen"] = nearest.data["jersey"], nearest.data["fallen"]
        return patches

    def _proposed(self, scene: Scene, random: np.random.Generator) -> Detections:
        spec, pixels = self.model.proposer, scene.pixels
        if spec.file:  # a network knows these frames too well to err on them as they are
            pixels = degrade(cv2.resize(pixels, (spec.width, spec.height)), random)
        thumbnail = sampler_class(self.model.sampling)(Frame(pixels)).whole(spec.width, spec.height)
        proposals = Detections.from_rows(self.proposer(thumbnail, WIDTH, HEIGHT))
        return proposals[proposals.class_id < self.model.verifier.classes]


def _same_class(first: Detections, second: Detections) -> Array:
    return np.asarray(first.class_id[:, None] == second.class_id)


def _jitter(truth: Detections, random: np.random.Generator) -> Detections:
    """Rough boxes around each object: a proposer is tighter on frames that it was trained on."""
    boxes = np.repeat(truth.xyxy, 2, axis=0)
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    roughness = random.uniform(0.04, 0.2, (len(boxes), 1))
    moved = (boxes + sides * roughness * random.normal(0, 1, boxes.shape)).clip(0, FULL_SIZE)
    return Detections(moved.astype(np.float32), np.ones(len(moved)), np.repeat(truth.class_id, 2))


def _parts(boxes: Array, random: np.random.Generator) -> Detections:
    """Proposals on parts of the own body: a proposer seldom errs on the rendered one."""
    boxes = np.repeat(boxes, 4, axis=0)
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    parts = boxes + sides * (1, 1, -1, -1) * random.uniform(-0.3, 0.45, boxes.shape).clip(0)
    return Detections(parts.astype(np.float32), np.ones(len(parts)), np.full(len(parts), ROBOT))


def _anywhere(random: np.random.Generator) -> Detections:
    """Boxes at random: in a new venue the proposer errs on things that it gets right here."""
    centres = random.uniform(0, 1, (2, 2)) ** (1, 2) * (WIDTH, HEIGHT)  # clutter is high up
    halves = np.exp(random.uniform(np.log(15), np.log(150), (2, 1)))
    halves = halves * np.column_stack([random.uniform(0.4, 1.2, 2), np.ones(2)])
    boxes = np.hstack([centres - halves, centres + halves]).clip(0, FULL_SIZE)
    return Detections(boxes.astype(np.float32), np.ones(2), np.full(2, ROBOT))


def _tokens_in(scene: Scene, windows: Array) -> Array:
    steps = (np.arange(TOKENS_A_SIDE) + 0.5) / TOKENS_A_SIDE
    places = windows[:, :2, None] + (windows[:, 2:] - windows[:, :2])[..., None] * steps
    padded = np.pad(scene.tokens, 1, constant_values=NO_TOKEN)
    cells = (places * len(scene.tokens) / HEIGHT + 1).astype(int)
    columns, rows = cells[:, 0].clip(0, padded.shape[1] - 1), cells[:, 1].clip(0, len(padded) - 1)
    return np.asarray(padded[rows[:, :, None], columns[:, None]])


class PatchPool:
    """The latest patches. Background is drawn more often the more it fooled the network."""

    def __init__(self, cutter: PatchCutter, capacity: int, random: np.random.Generator) -> None:
        self._cutter = cutter
        self._patches: Array = np.zeros(capacity, patch_type(cutter.model.verifier.patch_size))
        self._priority = np.zeros(capacity)
        self._written = self._wanted = 0
        self.refresh(capacity, random)

    def refresh(self, count: int, random: np.random.Generator) -> None:
        """Replace the oldest patches, `count` of them on average."""
        self._wanted += count
        while self._written < self._wanted:
            fresh = self._cutter(random)
            slots = (self._written + np.arange(len(fresh))) % len(self._patches)
            self._patches[slots] = fresh
            # Jerseys are the hardest to learn, and balls and posts matter less than robots.
            robots = np.where((fresh["jersey"] != UNKNOWN) & (fresh["overlap"] > 0.45), 1.5, 1)
            self._priority[slots] = np.where(fresh["class_id"] == ROBOT, robots, 0.6)
            self._written += len(slots)

    def draw(self, count: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Slots and their patches, freshly degraded and half of them mirrored."""
        cumulative = self._priority.cumsum()
        slots = np.searchsorted(cumulative, random.random(count) * cumulative[-1])
        patches = self._patches[slots]
        for start in range(0, count, DEGRADED_TOGETHER):
            group, grey = patches[start : start + DEGRADED_TOGETHER], random.random() < GREY_CHANCE
            pixels = np.vstack(group["pixels"])
            if grey or random.random() > CLEAN_CHANCE:
                pixels = degrade(pixels, random, grey)
            if start // DEGRADED_TOGETHER % 2:
                pixels = cv2.flip(pixels, 1)
                group["tokens"] = group["tokens"][:, :, ::-1]
                group["box"][:, ::2] = -group["box"][:, 2::-2]
            group["pixels"] = pixels.reshape(group["pixels"].shape)
            if grey:
                group["jersey"] = NO_JERSEY
        unclear = (patches["class_id"] != ROBOT) | (patches["overlap"] < 0.45)
        patches["jersey"][unclear] = patches["fallen"][unclear] = UNKNOWN
        return slots, patches

    def remember_scores(self, slots: Array, scores: Array) -> None:
        background = self._patches["overlap"][slots] < BACKGROUND_OVERLAP
        self._priority[slots[background]] = 0.6 + 4 * scores[background]
