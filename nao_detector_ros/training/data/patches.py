"""Training patches for a verifier, cut around the proposals that its proposer really makes."""

from dataclasses import dataclass

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ATTRIBUTE_NAMES, ROBOT, UNKNOWN
from nao_detector_ros.detection.detector import sampler_class
from nao_detector_ros.detection.manifest import DetectorManifest
from nao_detector_ros.detection.proposers import Proposer
from nao_detector_ros.detection.sampling import OUTSIDE
from nao_detector_ros.detection.verifier import NO_JERSEY, windows_around
from nao_detector_ros.training.data.compositor import OWN_BODY
from nao_detector_ros.training.data.scenes import SceneMaker
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.labels import share_inside
from onboard_common.training.detection.scenes import FULL_SIZE, HEIGHT, NO_TOKEN, WIDTH, Scene

TOKENS_A_SIDE = 6  # the grid on which a patch records its scene's tokens
DEGRADED_TOGETHER = 4  # patches; degrading them one by one would cost more than the network does


@dataclass(frozen=True)
class PatchSettings:
    """Which patches are cut from a scene, and how often each is shown."""

    # A proposer is at its best on its training frames, so made-up proposals are added: rough boxes
    # around each object, boxes on parts of robots and of the own body, and boxes anywhere.
    rough_boxes_an_object: int = 2
    roughness: tuple[float, float] = (0.04, 0.2)  # the range of their noise, in box sides
    own_body_boxes: int = 3
    min_height_for_parts: float = 120.0  # pixels; a taller robot also gets a box on one part of it
    part_side: tuple[float, float] = (0.2, 0.5)  # the range of its sides, in the robot's
    random_boxes: int = 2
    random_box_half_height: tuple[float, float] = (15.0, 150.0)  # pixels
    min_side: float = 4.0  # pixels; a narrower proposal is skipped
    line_up_chance: float = 0.0  # that a scene is a line-up, which needs rendered robots
    sharp_scenes: bool = False  # whether to leave out motion blur
    # The IoU with an object under which a proposal is background, and that from which it shows
    # that object. Proposals in between still teach the box.
    background_iou: float = 0.2
    object_iou: float = 0.45
    # A proposal with this share inside an ignored region has no label, unless it also has this IoU
    # with a labelled object.
    unlabelled_share: float = 0.4
    keeps_unlabelled: bool = False  # whether to cut those too, for a fine-tune's retention loss
    max_patches_a_kind: int = 10  # of objects, of background and of unlabelled ones, in a scene
    pool_size: int = 20000  # raising it mixes more scenes, and takes memory
    new_share: float = 0.2  # patches that are replaced for each one shown; raising it takes time
    # How often a patch is drawn, relative to a robot's. Few patches teach feet.
    feet_priority: float = 3.0
    other_class_priority: float = 0.8
    # Hard negative mining: background has the first priority, plus the second times its score.
    background_priority: float = 0.6
    false_score_priority: float = 4.0
    is_balanced: bool = False  # whether objects make half of a batch, whatever the priorities
    grey_chance: float = 0.03
    clean_chance: float = 0.25  # that a patch is not degraded


def patch_type(size: int) -> np.dtype[np.void]:
    """Return the record of one patch and its labels.

    The labels describe the object of the proposal's class that the proposal overlaps most.
    """
    return np.dtype(
        [
            ("pixels", np.uint8, (size, size, 3)),  # BGR
            ("tokens", np.int32, (TOKENS_A_SIDE, TOKENS_A_SIDE)),
            ("class_id", np.int64),
            ("is_labelled", np.bool_),
            ("overlap", np.float32),  # the proposal's IoU with the object
            ("box", np.float32, 4),  # the object's, with the patch's edges at -1 and 1
            *((name, np.int64) for name in ATTRIBUTE_NAMES),
        ],
        align=True,
    )


@dataclass(frozen=True)
class PatchCutter:
    """Makes scenes, runs the proposer on them, and cuts the patches that `model` would see."""

    scenes: SceneMaker
    proposer: Proposer
    model: DetectorManifest
    settings: PatchSettings

    def cut(self, random: np.random.Generator) -> Array:
        """Return the patches of one new scene, as an array of `patch_type`."""
        if random.random() < self.settings.line_up_chance:
            return self._cut_line_up(random)
        scene = self.scenes.make(random, sharp=self.settings.sharp_scenes)
        objects = scene.objects[scene.objects.class_id < self.model.verifier.classes]
        truth, ignored = objects[~objects.data["ignored"]], objects[objects.data["ignored"]]
        proposals = Detections.concatenate(
            [
                self._real_proposals(scene, random),
                self._rough_boxes(truth, self.settings.rough_boxes_an_object, random),
                self._part_boxes(truth.of_class(ROBOT).xyxy, random),
                self._own_body_boxes(scene.objects.of_class(OWN_BODY).xyxy, random),
                self._random_boxes(random),
            ]
        )
        sides = proposals.xyxy[:, 2:] - proposals.xyxy[:, :2]
        proposals = proposals[sides.min(1) > self.settings.min_side]
        ious = box_iou(proposals.xyxy, truth.xyxy) * _is_same_class(proposals, truth)
        overlap = ious.max(1, initial=0)
        inside = share_inside(proposals.xyxy, ignored.xyxy) * _is_same_class(proposals, ignored)
        limit = self.settings.unlabelled_share
        is_labelled = (inside.max(1, initial=0) < limit) | (overlap > limit)
        kept = self._choose(overlap, is_labelled, random)
        patches = self._cut_patches(scene, proposals[kept], truth, ious[kept])
        patches["overlap"], patches["is_labelled"] = overlap[kept], is_labelled[kept]
        return patches

    def _cut_line_up(self, random: np.random.Generator) -> Array:
        """Cut a patch of each robot in a line-up.

        They teach only jerseys and postures. Renders would otherwise outnumber the real robots.
        """
        scene = self.scenes.line_up(random)
        proposals = self._rough_boxes(scene.objects, 1, random)
        ious = box_iou(proposals.xyxy, scene.objects.xyxy)
        patches = self._cut_patches(scene, proposals, scene.objects, ious)
        patches["overlap"], patches["feet_cut_off"] = ious.max(1), UNKNOWN
        return patches

    def _choose(self, overlap: Array, is_labelled: Array, random: np.random.Generator) -> Array:
        """Return the indices of a few proposals of each kind."""
        is_background = overlap < self.settings.background_iou
        kinds = [is_labelled & ~is_background, is_labelled & is_background]
        if self.settings.keeps_unlabelled:
            kinds.append(~is_labelled)
        limit = self.settings.max_patches_a_kind
        return np.concatenate([random.permutation(np.flatnonzero(kind))[:limit] for kind in kinds])

    def _cut_patches(
        self, scene: Scene, proposals: Detections, truth: Detections, ious: Array
    ) -> Array:
        """Cut each proposal's patch, and label it by its row of `ious` (proposals, truth)."""
        spec = self.model.verifier
        rows = windows_around(proposals.xyxy.tolist(), spec, WIDTH)
        windows: Array = np.array(rows).reshape(-1, 4)
        sampler = sampler_class(self.model.sampling)(Frame(scene.pixels))
        pixels = sampler.cut(rows, spec.patch_size, spec.patch_size).astype(np.uint8)
        patches = np.zeros(len(proposals), patch_type(spec.patch_size))
        for patch, planes in zip(patches["pixels"], pixels, strict=True):
            patch[:] = cv2.merge(list(planes))
        patches["tokens"], patches["class_id"] = _tokens_in(scene, windows), proposals.class_id
        if len(truth):
            nearest = truth[ious.argmax(1)]
            corner, extent = np.tile(windows[:, :2], 2), np.tile(windows[:, 2:] - windows[:, :2], 2)
            patches["box"] = 2 * (nearest.xyxy - corner) / extent - 1
            for name in ATTRIBUTE_NAMES:
                patches[name] = nearest.data[name]
        return patches

    def _real_proposals(self, scene: Scene, random: np.random.Generator) -> Detections:
        spec, pixels = self.model.proposer, scene.pixels
        if spec.file:  # a network knows the clean frames too well to make its usual mistakes
            pixels = degrade(cv2.resize(pixels, (spec.width, spec.height)), random)
        thumbnail = sampler_class(self.model.sampling)(Frame(pixels)).whole(spec.width, spec.height)
        proposals = Detections.from_rows(self.proposer(thumbnail, WIDTH, HEIGHT))
        return proposals[proposals.class_id < self.model.verifier.classes]

    def _rough_boxes(
        self, truth: Detections, copies: int, random: np.random.Generator
    ) -> Detections:
        boxes = np.repeat(truth.xyxy, copies, axis=0)
        sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        roughness = random.uniform(*self.settings.roughness, (len(boxes), 1))
        boxes = boxes + sides * roughness * random.normal(0, 1, boxes.shape)
        return _as_proposals(boxes, np.repeat(truth.class_id, copies))

    def _part_boxes(self, robots: Array, random: np.random.Generator) -> Detections:
        """Box an arm or a foot, which would otherwise be reported as a robot of its own."""
        robots = robots[robots[:, 3] - robots[:, 1] > self.settings.min_height_for_parts]
        sides = robots[:, 2:] - robots[:, :2]
        parts = sides * random.uniform(*self.settings.part_side, sides.shape)
        corners = robots[:, :2] + (sides - parts) * random.random(sides.shape)
        return _as_proposals(np.hstack([corners, corners + parts]), np.full(len(robots), ROBOT))

    def _own_body_boxes(self, bodies: Array, random: np.random.Generator) -> Detections:
        boxes = np.repeat(bodies, self.settings.own_body_boxes, axis=0)
        inward = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * (1, 1, -1, -1)
        # Each edge stays where it is, or moves by up to nearly half of the box.
        boxes = boxes + inward * random.uniform(-0.3, 0.45, boxes.shape).clip(0)
        return _as_proposals(boxes, np.full(len(boxes), ROBOT))

    def _random_boxes(self, random: np.random.Generator) -> Detections:
        count = self.settings.random_boxes
        # Squaring favours the top of the scene, where the clutter is.
        centres = random.uniform(0, 1, (count, 2)) ** (1, 2) * (WIDTH, HEIGHT)
        low, high = np.log(self.settings.random_box_half_height)
        heights = np.exp(random.uniform(low, high, count))
        halves = np.column_stack([heights * random.uniform(0.4, 1.2, count), heights])
        return _as_proposals(np.hstack([centres - halves, centres + halves]), np.full(count, ROBOT))


def _as_proposals(boxes: Array, class_ids: Array) -> Detections:
    return Detections(boxes.clip(0, FULL_SIZE).astype(np.float32), np.ones(len(boxes)), class_ids)


def _is_same_class(first: Detections, second: Detections) -> Array:
    return np.asarray(first.class_id[:, None] == second.class_id)


def _tokens_in(scene: Scene, windows: Array) -> Array:
    """Sample the scene's tokens on a grid in each window (N, 4), as (N, side, side)."""
    steps = (np.arange(TOKENS_A_SIDE) + 0.5) / TOKENS_A_SIDE
    places = windows[:, :2, None] + (windows[:, 2:] - windows[:, :2])[..., None] * steps
    padded = np.pad(scene.tokens, 1, constant_values=NO_TOKEN)
    cells = (places * len(scene.tokens) / HEIGHT + 1).astype(int)
    columns, rows = cells[:, 0].clip(0, padded.shape[1] - 1), cells[:, 1].clip(0, len(padded) - 1)
    return np.asarray(padded[rows[:, :, None], columns[:, None]])


class PatchPool:
    """The latest patches of a run of `steps` batches, each of `batch` patches.

    Background is drawn more often the more it has fooled the network.
    """

    def __init__(
        self, cutter: PatchCutter, batch: int, steps: int, random: np.random.Generator
    ) -> None:
        self.spec = cutter.model.verifier
        self._cutter, self._settings, self._batch = cutter, cutter.settings, batch
        capacity = min(self._settings.pool_size, batch * max(steps // 2, 2))
        self._patches: Array = np.zeros(capacity, patch_type(self.spec.patch_size))
        self._priority = np.zeros(capacity)
        self._written = 0
        self._wanted: float = capacity
        self.refresh(random)

    def refresh(self, random: np.random.Generator) -> None:
        """Replace the oldest patches with new ones. Call it once for each batch."""
        settings = self._settings
        while self._written < self._wanted:
            new = self._cutter.cut(random)
            slots = (self._written + np.arange(len(new))) % len(self._patches)
            is_object = new["overlap"] >= settings.object_iou
            teaches_feet = is_object & (new["feet_cut_off"] != UNKNOWN) & self.spec.feet
            self._patches[slots] = new
            self._priority[slots] = np.select(
                [new["class_id"] != ROBOT, teaches_feet],
                [settings.other_class_priority, settings.feet_priority],
                default=1.0,
            )
            self._written += len(new)
        self._wanted += settings.new_share * self._batch

    def draw(self, random: np.random.Generator, count: int | None = None) -> tuple[Array, Array]:
        """Return a batch's slots in the pool, and augmented copies of their patches."""
        cumulative = self._draw_weights().cumsum()
        slots = np.searchsorted(cumulative, random.random(count or self._batch) * cumulative[-1])
        patches = self._patches[slots]
        for number, start in enumerate(range(0, len(patches), DEGRADED_TOGETHER)):
            self._augment(patches[start : start + DEGRADED_TOGETHER], number % 2 == 1, random)
        is_robot = (patches["class_id"] == ROBOT) & (
            patches["overlap"] >= self._settings.object_iou
        )
        for name in ATTRIBUTE_NAMES:
            patches[name][~is_robot] = UNKNOWN
        return slots, patches

    def remember_scores(self, slots: Array, scores: Array) -> None:
        """Raise the priority of the background among `slots` by the scores that it was given."""
        settings = self._settings
        is_background = self._patches["overlap"][slots] < settings.background_iou
        priority = settings.background_priority + settings.false_score_priority * scores
        self._priority[slots[is_background]] = priority[is_background]

    def _draw_weights(self) -> Array:
        if not self._settings.is_balanced:
            return self._priority
        overlap = self._patches["overlap"]
        objects = self._priority * (overlap >= self._settings.object_iou)
        background = self._priority * (overlap < self._settings.background_iou)
        if not (objects.any() and background.any()):
            raise InputError("too few frames to learn from: they must show robots and background")
        return np.asarray(objects / objects.sum() + background / background.sum())

    def _augment(self, group: Array, mirrors: bool, random: np.random.Generator) -> None:
        """Degrade a few patches alike, in place. What lies outside the frame stays grey."""
        pixels = group["pixels"].reshape(-1, self.spec.patch_size, 3)  # one above the other
        is_grey = random.random() < self._settings.grey_chance
        if is_grey or random.random() > self._settings.clean_chance:
            is_outside = cv2.inRange(pixels, np.full(3, OUTSIDE), np.full(3, OUTSIDE))
            pixels = cv2.copyTo(pixels, is_outside, degrade(pixels, random, is_grey))
        if mirrors:
            pixels = cv2.flip(pixels, 1)
            group["tokens"] = group["tokens"][:, :, ::-1]
            group["box"][:, [0, 2]] = -group["box"][:, [2, 0]]
        group["pixels"] = pixels.reshape(group["pixels"].shape)
        if is_grey:
            group["jersey"] = NO_JERSEY
