"""Paste cutouts into a scene so that they stand on its carpet and share its light."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ATTRIBUTE_NAMES, BALL, GOAL_POST, ROBOT, UNKNOWN
from nao_detector_ros.detection.verifier import NO_JERSEY
from nao_detector_ros.training.data import views
from nao_detector_ros.training.data.robot_colours import RobotCutout
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.labels import as_objects, true_boxes
from onboard_common.training.detection.pasting import cast_shadow, paste, white_level
from onboard_common.training.detection.scenes import HEIGHT, NO_TOKEN, WIDTH, Scene, is_sliver

OWN_BODY = 1000  # the class id of the camera's own body, which no network learns to find
FOCAL_LENGTH = 1.25  # of a NAO's camera, in image heights

Range = tuple[float, float]


@dataclass(frozen=True)
class PlacementSettings:
    """The sizes and places of pasted objects. A pair is the range from which a value is drawn."""

    # Heights, in frame heights.
    ball_height: Range = (0.025, 0.2)
    distractor_height: Range = (0.08, 0.6)
    leg_height: Range = (0.2, 1.5)
    post_height: Range = (0.11, 0.9)
    close_up_length: Range = (0.8, 1.9)  # of the longer side of a robot that fills the view
    line_up_size: Range = (0.45, 1.0)  # of a robot in a line-up, relative to its cell
    own_body_height: Range = (1.02, 1.5)
    robot_log_scale: Range = (-0.4, 0.15)  # about the size at which the robot was rendered
    stretch: Range = (0.92, 1.12)  # of any object's width
    lean: float = 0.04  # the standard deviation of any object's tilt, in radians
    close_up_turn: float = 0.35  # the same for a lying robot that is seen from above
    ball_at_feet_size: Range = (0.25, 0.5)  # in widths of the robot's box
    post_label_side: Range = (1.5, 2.1)  # of the square around a post's base, in post widths
    line_width: Range = (0.04, 0.18)  # in frame heights
    line_bend: float = 0.3  # the standard deviation of its sag at one frame height from its middle
    leg_gap: Range = (0.15, 0.4)  # between a person's two legs, in leg heights
    max_own_body_blur: int = 11  # pixels; the own body is too near to be in focus
    # How far below the field's far edge a robot stands, in its own heights.
    depth_below_edge: Range = (-0.05, 0.8)
    huddle_chance: float = 0.35  # that a robot stands right beside the one before
    huddle_scale: Range = (0.8, 1.2)  # its size, relative to that one
    huddle_spacing: Range = (0.55, 1.1)  # their distance; at 1 their boxes touch
    # People draw boxes this much too wide and too tall on each side, so exact boxes are enlarged.
    robot_label_slack: tuple[float, float] = (0.07, 0.025)
    max_label_slack: float = 0.035  # in scene heights
    ball_label_slack: float = 0.08
    min_jersey_in_view: float = 0.25  # with a smaller share in view, the jersey is not labelled


@dataclass(frozen=True)
class LightSettings:
    """How pasted objects are lit. A pair is the range from which a value is drawn."""

    tint_limits: Range = (0.8, 1.2)  # of each channel's gain, as the scene's white suggests it
    tint_strength: Range = (0.3, 1.0)  # below 1, because bare carpet is a poor measure of white
    white_boost: float = 1.15  # a robot's shell is this much brighter than the scene's white
    min_white: float = 140.0  # and at least this bright, out of 255
    gain: Range = (0.75, 1.2)
    backlit_chance: float = 0.15
    backlit_gain: Range = (0.35, 0.7)
    own_body_gain: Range = (0.5, 1.1)
    max_haze: float = 0.35  # the share of white that is mixed in
    shadow_darkness: Range = (0.0, 0.55)
    shadow_sideways: float = 0.5  # the standard deviation of its reach, in object heights
    shadow_forward: Range = (0.1, 0.3)  # its reach toward the camera or away, in object heights


PLACEMENT = PlacementSettings()
LIGHT = LightSettings()


class _Placement(NamedTuple):
    """Where a robot stands, in pixels: the row of its feet, its middle, and its (width, height)."""

    feet: float
    x: float
    size: Array


def log_uniform(random: np.random.Generator, bounds: Range) -> float:
    """Draw a value between the bounds whose logarithm is uniform."""
    return float(np.exp(random.uniform(*np.log(bounds))))


class Compositor:
    """Adds objects and their labels to one scene, in place. All cutouts are BGRA."""

    def __init__(self, scene: Scene, random: np.random.Generator) -> None:
        self._scene, self._random = scene, random
        self._height, self._width = scene.pixels.shape[:2]
        self._size = np.array([self._width, self._height])
        self._frame_height = self._width * HEIGHT / WIDTH  # more than the scene's, for a strip
        coarse = cv2.resize(scene.pixels, (12, 24))
        self._field_top = _field_top(coarse) * self._height
        white = white_level(coarse)
        tint = (white / white.mean()).clip(*LIGHT.tint_limits)
        brightness = min(max(LIGHT.white_boost * white.max(), LIGHT.min_white), 255) / 255
        self._gains = brightness * tint ** random.uniform(*LIGHT.tint_strength)
        self._shadow_darkness = random.uniform(*LIGHT.shadow_darkness)
        forward = self._either_sign() * random.uniform(*LIGHT.shadow_forward)
        self._shadow_reach = np.array([random.normal(0, LIGHT.shadow_sideways), forward])

    def add_robots(self, robots: list[RobotCutout]) -> None:
        """Paste robots at about the distance from which each was rendered, some in huddles."""
        random = self._random
        places: list[_Placement] = []
        for robot in robots:
            height = robot.angle * FOCAL_LENGTH * self._frame_height
            height *= np.exp(random.uniform(*PLACEMENT.robot_log_scale))
            size = _size_at_height(robot.cutout, height)
            if places and random.random() < PLACEMENT.huddle_chance:
                places.append(self._beside(places[-1], size))
            else:
                places.append(_Placement(self._ground_row(size.max()), self._any_column(), size))
        for place, robot in sorted(zip(places, robots, strict=True), key=lambda pair: pair[0].feet):
            if not self._is_behind_a_robot(place):
                self._add_robot(robot, place)

    def add_near_robot(self, robot: RobotCutout) -> None:
        """Paste a robot so near that the scene's bottom edge is about at its legs."""
        size = _size_at_height(robot.cutout, 1.0)
        size *= log_uniform(self._random, views.SETTINGS.robot_height) * self._height / size.max()
        feet = self._height + self._random.uniform(*views.SETTINGS.hidden_share) * size[1]
        self._add_robot(robot, _Placement(feet, self._any_column(), size))

    def add_close_up(self, robot: RobotCutout) -> None:
        """Paste a robot that is so near that it fills much of the scene, or overflows it."""
        random, size = self._random, _size_at_height(robot.cutout, 1.0)
        size *= log_uniform(random, PLACEMENT.close_up_length) * self._height / size.max()
        centre = random.uniform((0.1, -0.1), (0.9, 0.7)) * self._size
        place = _Placement(centre[1] + size[1] / 2, centre[0], size)
        self._add_robot(robot, place, random.normal(0, PLACEMENT.close_up_turn) * robot.fallen)

    def add_line_up(self, robots: list[RobotCutout], columns: int) -> None:
        """Paste robots on a grid, wherever the field is, so that none hides another."""
        cell = self._size / (columns, len(robots) // columns)
        for index, robot in enumerate(robots):
            row, column = divmod(index, columns)
            size = _size_at_height(robot.cutout, 1.0)
            size *= (cell / size).min() * self._random.uniform(*PLACEMENT.line_up_size)
            feet = (row + 0.5) * cell[1] + size[1] / 2
            self._add_robot(robot, _Placement(feet, (column + 0.5) * cell[0], size))

    def add_ball_at_feet(self, cutout: Array) -> None:
        """Paste a ball against the feet of one of the scene's robots, if there is any."""
        random, robots = self._random, true_boxes(self._scene.objects, ROBOT)
        if len(robots):
            left, _, right, feet = robots[random.integers(len(robots))]
            side = (right - left) * random.uniform(*PLACEMENT.ball_at_feet_size)
            side = min(side, 2 * PLACEMENT.ball_height[1] * self._height)
            x, bottom = random.uniform(left, right), feet + side * random.uniform(-0.2, 0.7)
            self._add_ball(cutout, x, bottom, side, is_labelled=True)

    def add_ball(self, cutout: Array, is_labelled: bool = True) -> None:
        """Paste a ball on the carpet."""
        side = self._frame_height * log_uniform(self._random, PLACEMENT.ball_height)
        robot_height = 5 * side  # at the same distance
        x, bottom = self._any_column(), self._ground_row(robot_height)
        self._add_ball(cutout, x, bottom, side, is_labelled)

    def _add_ball(
        self, cutout: Array, x: float, bottom: float, side: float, is_labelled: bool
    ) -> None:
        size = np.full(2, side)
        matrix = self._upright(x, bottom, size)
        box = self._paste(cutout, matrix)
        if is_labelled:
            is_ignored = is_sliver(box[None], size[None], self._height)[0]
            self._label(box, BALL, PLACEMENT.ball_label_slack * size, is_ignored)

    def add_post(self, cutout: Array) -> None:
        """Paste a goal post, and label a square around its base."""
        height = self._frame_height * log_uniform(self._random, PLACEMENT.post_height)
        x, base = self._any_column(), self._ground_row(height / 4)
        self._paste(cutout, self._upright(x, base, _size_at_height(cutout, height)))
        width = cutout[len(cutout) // 2, :, 3].sum() / 255 * height / len(cutout)
        side = width * self._random.uniform(*PLACEMENT.post_label_side)
        box = np.array([x, base, x, base]) + side * np.array([-0.5, -0.7, 0.5, 0.3])
        if base < self._height:
            self._label(box, GOAL_POST, np.zeros(2), False)

    def add_unlabelled_post(self, cutout: Array) -> None:
        """Paste a goal post, and give it no label."""
        self._add_tall_object(cutout, PLACEMENT.post_height)

    def add_near_line(self) -> None:
        """Paint a wide, curved field line, if the scene shows only carpet and no robot."""
        if self._field_top or len(true_boxes(self._scene.objects, ROBOT)):
            return
        random, along = self._random, np.linspace(-1.5, 1.5, 24)[:, None]
        angle = random.uniform(0, np.pi)
        ahead, aside = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        offsets = along * ahead + random.normal(0, PLACEMENT.line_bend) * along**2 * aside
        points = random.random(2) * self._size + self._height * offsets
        width = round(self._height * random.uniform(*PLACEMENT.line_width))
        paint = (255 * self._gains * random.uniform(*LIGHT.gain)).clip(0, 255).tolist()
        cv2.polylines(self._scene.pixels, [points.astype(np.int32)], False, paint, width)
        self._scene.tokens[:] = NO_TOKEN

    def add_distractor(self, cutout: Array) -> None:
        """Paste something that is no robot."""
        self._add_tall_object(cutout, PLACEMENT.distractor_height)

    def add_legs(self, cutout: Array) -> None:
        """Paste a person's leg twice, side by side."""
        height = self._height * log_uniform(self._random, PLACEMENT.leg_height)
        x, feet = self._any_column(), self._ground_row(0.6 * height)  # a NAO reaches the thigh
        for offset in (0, height * self._random.uniform(*PLACEMENT.leg_gap)):
            self._paste(cutout, self._upright(x + offset, feet, _size_at_height(cutout, height)))

    def add_own_body(self, cutout: Array) -> None:
        """Lay a camera's view of its own shoulders, arms or feet over the whole scene."""
        random = self._random
        size = self._size * random.uniform(*PLACEMENT.own_body_height)
        left, top = (self._size - size) * random.uniform(0.1, 0.9, 2)
        matrix = np.array([[size[0], 0, left], [0, size[1], top]])
        blurred = cv2.blur(cutout, (int(random.integers(PLACEMENT.max_own_body_blur)) + 1,) * 2)
        gains = self._gains * random.uniform(*LIGHT.own_body_gain)
        self._label(paste(self._scene, blurred, matrix, gains), OWN_BODY, np.zeros(2), False)

    def _is_behind_a_robot(self, place: _Placement) -> bool:
        """Return whether a nearer robot would hide the middle of one that stood at `place`."""
        left, top, right, feet = true_boxes(self._scene.objects, ROBOT).T
        is_level = (top < place.feet) & (feet > place.feet + 0.2 * place.size[1])
        return bool((is_level & (left < place.x) & (place.x < right)).any())

    def _add_tall_object(self, cutout: Array, heights: Range) -> None:
        """Paste something that is about twice as tall as a robot."""
        height = self._height * log_uniform(self._random, heights)
        size = _size_at_height(cutout, height)
        self._paste(cutout, self._upright(self._any_column(), self._ground_row(height / 2), size))

    def _add_robot(self, robot: RobotCutout, place: _Placement, turn: float = 0.0) -> None:
        """Paste and label a robot, rotated about its centre by `turn` radians."""
        matrix = self._upright(place.x, place.feet, place.size)
        if turn:
            centre = (place.x, place.feet - place.size[1] / 2)
            matrix = cv2.getRotationMatrix2D(centre, np.degrees(turn), 1) @ [*matrix, (0, 0, 1)]
        box = self._paste(robot.cutout, matrix)
        slack = np.zeros(2)  # a real cutout already has its label's slack
        if robot.jersey != UNKNOWN:
            slack = PLACEMENT.robot_label_slack * (box[2:] - box[:2])
            slack = np.minimum(slack, PLACEMENT.max_label_slack * self._height)
            slack *= self._random.uniform(0.5, 1.5)
        is_ignored = is_sliver(box[None], place.size[None], self._height)[0]
        feet_cut_off = views.feet_labels(np.array([place.feet]), place.size[1:], self._height)[0]
        attributes = (self._visible_jersey(robot, matrix), robot.fallen, feet_cut_off)
        self._label(box, ROBOT, slack, is_ignored, attributes)

    def _visible_jersey(self, robot: RobotCutout, matrix: Array) -> int:
        """Return the jersey's label, given how much of the torso lies inside the scene."""
        if robot.torso is None:
            return robot.jersey
        points = robot.torso @ matrix[:, :2].T + matrix[:, 2]
        share_in_view = ((points > 0) & (points < self._size)).all(1).mean()
        if share_in_view > PLACEMENT.min_jersey_in_view:
            return robot.jersey
        return UNKNOWN if share_in_view else NO_JERSEY

    def _beside(self, other: _Placement, size: Array) -> _Placement:
        """Place a robot of the proportions `size` next to another, and about as far away."""
        size = size * other.size.max() / size.max() * self._random.uniform(*PLACEMENT.huddle_scale)
        spacing = (other.size[0] + size[0]) / 2 * self._random.uniform(*PLACEMENT.huddle_spacing)
        feet = other.feet + PLACEMENT.depth_below_edge[1] * (size.max() - other.size.max())
        return _Placement(feet, other.x + self._either_sign() * spacing, size)

    def _any_column(self) -> float:
        return float(self._random.uniform(0, self._width))

    def _either_sign(self) -> int:
        return 1 if self._random.random() < 0.5 else -1

    def _ground_row(self, robot_height: float) -> float:
        """Return a row at which a robot that is `robot_height` pixels tall could stand."""
        if self._field_top:
            depth = self._random.uniform(*PLACEMENT.depth_below_edge)
            return float(self._field_top + robot_height * depth)
        # The camera looks down at the carpet, so the robot's head may well be above the scene.
        highest = 0.18 * min(robot_height, self._height)
        lowest = min(1.2 * robot_height + 0.2 * self._height, max(robot_height, self._height))
        return float(self._random.uniform(highest, lowest))

    def _upright(self, x: float, feet: float, size: Array) -> Array:
        """Return the matrix (2, 3) that stands a cutout at (x, feet), mirrored half of the time."""
        width = size[0] * self._either_sign() * self._random.uniform(*PLACEMENT.stretch)
        lean = self._random.normal(0, PLACEMENT.lean) * size[1]
        return np.array([[width, lean, x - width / 2 - lean], [0, size[1], feet - size[1]]])

    def _paste(self, cutout: Array, matrix: Array) -> Array:
        """Paste a cutout over its shadow, and return its box (4,) in the scene."""
        random, height = self._random, matrix[1, 1]
        reach = height * self._shadow_reach
        base = matrix[:, 1] + matrix[:, 2] - (0, 0.03 * height)  # so that it starts under the soles
        on_ground = np.column_stack([matrix[:, 0], reach, base - reach])
        cast_shadow(self._scene, cutout, on_ground, self._shadow_darkness)
        is_backlit = random.random() < LIGHT.backlit_chance
        gains = self._gains * random.uniform(*(LIGHT.backlit_gain if is_backlit else LIGHT.gain))
        return paste(self._scene, cutout, matrix, gains, LIGHT.max_haze * random.random() ** 2)

    def _label(
        self,
        box: Array,
        class_id: int,
        slack: Array,
        is_ignored: bool,
        attributes: tuple[int, ...] = (UNKNOWN,) * len(ATTRIBUTE_NAMES),
    ) -> None:
        """Add a label unless the box is empty. `slack` (2,) enlarges each side, in pixels."""
        if (box[2:] > box[:2]).all():
            box = (box + np.hstack([-slack, slack])).clip(0, [self._width, self._height] * 2)
            columns = dict(zip(ATTRIBUTE_NAMES, np.array(attributes)[:, None], strict=True))
            new = as_objects(box[None].astype(np.float32), class_id, is_ignored)
            parts = [self._scene.objects, new.with_data(**columns)]
            self._scene.objects = Detections.concatenate(parts)


def _size_at_height(cutout: Array, height: float) -> Array:
    """Return the (width, height) of a cutout that is scaled to `height` pixels."""
    return np.array([cutout.shape[1] / len(cutout) * height, height])


def _field_top(coarse: Array) -> float:
    """Return the field's far edge in scene heights, or 0 if carpet fills the small BGR picture.

    The carpet's colour is the median of the lower half. The edge is below the last row of the upper
    half that is mostly of other colours.
    """
    rows, columns, _ = coarse.shape
    lower_half = coarse[rows // 2 :].reshape(-1, 3)
    carpet = np.sort(lower_half, 0)[len(lower_half) // 2].astype(int)
    tolerance = 25 + 0.2 * carpet.sum()  # summed over the channels; bright carpets vary more
    is_carpet = np.abs(coarse[: rows // 2] - carpet).sum(2) < tolerance
    beyond_field = np.flatnonzero(is_carpet.sum(1) < columns / 2)
    return float((beyond_field.max(initial=-1) + 1) / rows)
