"""Training scenes of a match: real views with robots, balls, clutter and the own body pasted on."""

from collections.abc import Sequence

import cv2
import numpy as np

from nao_detector_ros.detection.classes import BALL, CLASS_NAMES, ROBOT, UNKNOWN
from nao_detector_ros.detection.verifier import NO_JERSEY
from nao_detector_ros.training.data.cutouts import cut_out_balls, cut_out_clutter, cut_out_robots
from nao_detector_ros.training.data.decoys import draw_decoy, draw_leg
from nao_detector_ros.training.data.dressing import RobotCutout
from nao_detector_ros.training.data.splits import sampling_weights
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame, as_objects, true_boxes
from onboard_common.training.detection.pasting import cast_shadow, paste, white_level
from onboard_common.training.detection.scenes import (
    FULL_SIZE,
    HEIGHT,
    WIDTH,
    RealScenes,
    Scene,
    decode_images,
    is_sliver,
)

FRAMES_TO_CUT = 1200
DECOYS = 300
FOCAL_LENGTH = 1.25  # of a NAO's camera, in image heights
LABEL_SLACK = np.array([0.07, 0.025])  # people draw boxes this much wider and taller a side
CHANCES = (0.3, 0.12, 0.55, 0.2, 0.2, 0.25)  # of a decoy, legs, robots, a ball, own body, a smear
HUDDLE_CHANCE, RENDERED_SHARE = 0.35, 0.8
MAX_SMEAR = 10  # pixels to either side, at the full size
OWN_BODY = len(CLASS_NAMES)  # the class of its box, which no network learns to find


class SceneMaker:
    """`images` and `weights` belong to `frames`, and are worked out if they are not given.

    Robots are not cut out of those frames that are `other_views`, since they may be no NAOs.
    """

    def __init__(
        self,
        frames: list[LabelledFrame],
        images: Array | None = None,
        weights: Array | None = None,
        rendered: Sequence[RobotCutout] = (),
        own_bodies: Sequence[RobotCutout] = (),
        other_views: Sequence[LabelledFrame] = (),
    ) -> None:
        images = decode_images([frame.path for frame in frames]) if images is None else images
        weights = sampling_weights(frames) if weights is None else weights
        self._real = RealScenes(images, [_with_attributes(f.objects) for f in frames], weights)
        self._rendered, self._own_bodies = rendered, own_bodies
        random = np.random.default_rng(0)
        self._decoys = [draw_decoy(random) for _ in range(DECOYS)]
        self._legs = [draw_leg(random) for _ in range(DECOYS)]
        self._robots: list[Array] = []
        self._balls: list[Array] = []
        cv2.setRNGSeed(0)
        foreign = {frame.path for frame in other_views}
        count = min(FRAMES_TO_CUT, len(frames))
        for index in track(random.choice(len(frames), count, False, weights).tolist(), "cutouts"):
            image, objects = images[index], frames[index].objects
            if frames[index].path not in foreign:
                self._robots += cut_out_robots(image, true_boxes(objects, ROBOT) * FULL_SIZE)
            self._balls += cut_out_balls(image, true_boxes(objects, BALL) * FULL_SIZE)
            self._decoys += cut_out_clutter(image, objects.xyxy * FULL_SIZE, random)

    def make(
        self,
        random: np.random.Generator,
        width: int = WIDTH,
        height: int = HEIGHT,
        sharp: bool = False,
    ) -> Scene:
        scene = self._real.make(random, width, height)
        decoy, legs, robots, ball, own_body, smear = random.random(len(CHANCES)) < CHANCES
        stage = _Stage(scene, random)
        if decoy:
            stage.add_decoy(self._decoys[random.integers(len(self._decoys))])
        if legs:
            stage.add_legs(self._legs[random.integers(DECOYS)])
        if robots and (self._robots or self._rendered):
            stage.add_robots([self._robot(random) for _ in range(random.integers(1, 5))])
        if ball and self._balls:
            stage.add_ball(self._balls[random.integers(len(self._balls))])
        if own_body and self._own_bodies:
            stage.add_own_body(self._own_bodies[random.integers(len(self._own_bodies))].cutout)
        if smear and not sharp:  # by a turning head
            reach = round(random.integers(1, MAX_SMEAR + 1) * width / WIDTH)
            scene.pixels = cv2.blur(scene.pixels, (2 * reach + 1, 1))
        return scene

    def _robot(self, random: np.random.Generator) -> RobotCutout:
        if self._rendered and (not self._robots or random.random() < RENDERED_SHARE):
            # The farther of two, at times, since far robots are the most and the hardest.
            pair = random.integers(len(self._rendered), size=random.integers(1, 3))
            robots: list[RobotCutout] = [self._rendered[index] for index in pair]
            return min(robots, key=lambda each: each.angle)
        cutout = self._robots[random.integers(len(self._robots))]
        return RobotCutout(cutout, np.exp(random.uniform(np.log(0.07), np.log(0.6))))


def _with_attributes(objects: Detections) -> Detections:
    """Real robots have no jersey label, but a tall box is upright and a whole, flat one is not."""
    width, height = ((objects.xyxy[:, 2:] - objects.xyxy[:, :2]) * (WIDTH, HEIGHT)).T
    uncut = np.abs(objects.xyxy - 0.5) < 0.49
    fallen = np.full(len(objects), UNKNOWN)
    fallen[(height > 1.3 * width) & uncut[:, 0] & uncut[:, 2]] = 0
    fallen[(width > 1.5 * height) & uncut[:, 1] & uncut[:, 3]] = 1
    return objects.with_data(jersey=np.full(len(objects), UNKNOWN), fallen=fallen)


class _Stage:
    """Puts things into one scene, on its carpet and in its light."""

    def __init__(self, scene: Scene, random: np.random.Generator) -> None:
        self._scene, self._random = scene, random
        self._height, self._width = scene.pixels.shape[:2]
        self._size = np.array([self._width, self._height])
        coarse = cv2.resize(scene.pixels, (12, 24))
        carpet = np.sort(coarse[12:].reshape(-1, 3), 0)[72].astype(int)
        is_carpet = np.abs(coarse - carpet).sum(2) < 25 + 0.2 * carpet.sum()
        beyond = np.flatnonzero(is_carpet[:12].sum(1) < 6)
        self._field_top = (beyond.max(initial=-1) + 1) / 24 * self._height
        white = white_level(coarse)
        # Bare carpet is no measure of white, so only a little of its colour is taken.
        tint = (white / white.mean()).clip(0.8, 1.2) ** random.uniform(0.3, 1)
        self._gains = tint * min(max(1.15 * white.max(), 140), 255) / 255
        self._shadow = random.uniform(0, 0.55), random.normal(0, 0.5), random.uniform(-0.3, 0.3)

    def add_robots(self, robots: list[RobotCutout]) -> None:
        random = self._random
        placed: list[tuple[float, float, Array, RobotCutout]] = []
        for robot in robots:
            size = np.array(robot.cutout.shape[1::-1]) / len(robot.cutout)
            size *= robot.angle * FOCAL_LENGTH * self._height * np.exp(random.uniform(-0.4, 0.15))
            x, feet = random.uniform(-0.02, 1.02) * self._width, self._feet(size.max())
            if placed and random.random() < HUDDLE_CHANCE:
                feet, x, other, _ = placed[-1]
                size *= other.max() / size.max() * random.uniform(0.8, 1.2)
                x += random.choice([-0.5, 0.5]) * (other[0] + size[0]) * random.uniform(0.55, 1.1)
                feet += 0.8 * (size.max() - other.max())
            placed.append((feet, x, size, robot))
        for feet, x, size, robot in sorted(placed, key=lambda each: each[0]):
            matrix = self._standing(x, feet, size)
            box = self._paste(robot.cutout, matrix)
            jersey = robot.jersey
            if robot.torso is not None:
                points = (robot.torso @ matrix[:, :2].T + matrix[:, 2]) / self._size
                seen = (np.abs(points - 0.5) < 0.5).all(1).mean()
                jersey = jersey if seen > 0.25 else UNKNOWN if seen else NO_JERSEY
            slack = LABEL_SLACK * random.uniform(0.5, 1.5) * (robot.jersey != UNKNOWN)
            faint = is_sliver(box[None], size[None], self._height)[0]
            self._label(box, ROBOT, slack * (box[2:] - box[:2]), faint, jersey, robot.fallen)

    def add_ball(self, cutout: Array) -> None:
        side = self._height * np.exp(self._random.uniform(np.log(0.025), np.log(0.2)))
        feet = self._feet(5 * side)
        matrix = self._standing(self._random.uniform(0, self._width), feet, np.array([side, side]))
        box = self._paste(cutout, matrix)
        faint = is_sliver(box[None], np.full((1, 2), side), self._height)[0]
        self._label(box, BALL, np.full(2, 0.08 * side), faint)

    def add_decoy(self, cutout: Array) -> None:
        tall = self._height * np.exp(self._random.uniform(np.log(0.08), np.log(0.6)))
        size = np.array(cutout.shape[1::-1]) * tall / len(cutout)
        x = self._random.uniform(0, self._width)
        self._paste(cutout, self._standing(x, self._feet(tall / 2), size))

    def add_legs(self, cutout: Array) -> None:
        tall = self._height * np.exp(self._random.uniform(np.log(0.2), np.log(1.5)))
        x, feet = self._random.uniform(0, self._width), self._feet(0.6 * tall)
        for side in (0, tall * self._random.uniform(0.15, 0.4)):
            self._paste(cutout, self._standing(x + side, feet, np.array([tall / 4, tall])))

    def add_own_body(self, cutout: Array) -> None:
        size = self._size * self._random.uniform(1.02, 1.5)
        left, top = (self._size - size) * self._random.uniform(0.1, 0.9, 2)
        matrix = np.array([[size[0], 0, left], [0, size[1], top]])
        blurred = cv2.blur(cutout, (int(self._random.integers(1, 12)),) * 2)  # too near to focus
        box = paste(self._scene, blurred, matrix, self._gains * self._random.uniform(0.5, 1.1))
        self._label(box, OWN_BODY, np.zeros(2), faint=False)

    def _feet(self, tall: float) -> float:
        """The row on which something stands that a robot of `tall` pixels would stand beside."""
        if self._field_top:  # the horizon is about as high as a robot's head
            return float(self._field_top + tall * self._random.uniform(-0.05, 0.8))
        lowest = min(1.2 * tall + 0.2 * self._height, max(tall, self._height))
        return float(self._random.uniform(0.18 * min(tall, self._height), lowest))

    def _standing(self, x: float, feet: float, size: Array) -> Array:
        width = size[0] * self._random.choice([-1, 1]) * self._random.uniform(0.92, 1.12)
        lean = self._random.normal(0, 0.04) * size[1]
        return np.array([[width, lean, x - width / 2 - lean], [0, size[1], feet - size[1]]])

    def _paste(self, cutout: Array, matrix: Array) -> Array:
        depth, sideways, away = self._shadow
        tall, feet = matrix[1, 1], matrix[:, 1] + matrix[:, 2]
        reach = tall * np.array([sideways, np.copysign(max(abs(away), 0.1), away)])
        flat = np.column_stack([matrix[:, 0], reach, feet - reach - (0, 0.03 * tall)])
        cast_shadow(self._scene, cutout, flat, depth)
        backlit = self._random.random() < 0.15
        gains = self._gains * self._random.uniform(*((0.35, 0.7) if backlit else (0.75, 1.2)))
        return paste(self._scene, cutout, matrix, gains, self._random.uniform(0, 0.45) ** 2)

    def _label(
        self,
        box: Array,
        class_id: int,
        slack: Array,
        faint: bool,
        jersey: int = UNKNOWN,
        fallen: int = UNKNOWN,
    ) -> None:
        if (box[2:] > box[:2]).all():
            box = (box + np.hstack([-slack, slack])).clip(0, [self._width, self._height] * 2)
            new = as_objects(box[None].astype(np.float32), class_id, faint)
            new = new.with_data(jersey=np.array([jersey]), fallen=np.array([fallen]))
            self._scene.objects = Detections.concatenate([self._scene.objects, new])
