"""Random views of real NAO frames, with the labels that follow from a box's shape and place.

No data set labels whether a robot's feet are in view. But a crop that cuts the legs of a labelled
robot gives that label for free, and it looks like a robot that stands close to the camera.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.verifier import AttributeThresholds
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.labels import WHOLE_IMAGE, LabelledFrame, true_boxes
from onboard_common.training.detection.scenes import (
    FULL_SIZE,
    HEIGHT,
    WIDTH,
    RealScenes,
    draw_index,
    moved_objects,
    transform_boxes,
)


@dataclass(frozen=True)
class NearViewSettings:
    """How near robots are made by cropping, and how boxes give postures and feet."""

    # The share of views that crop a standing robot at the legs. Raising it finds more near robots,
    # and leaves less training for far ones.
    chance: float = 0.2
    catch_up_chance: float = 0.5  # the same while a trained model first learns about feet
    # The range of the share of the robot's height that is below the view. A negative share leaves
    # carpet under the feet, which teaches the difference.
    hidden_share: tuple[float, float] = (-0.28, 0.66)
    robot_height: tuple[float, float] = (0.4, 2.2)  # the range, in view heights
    max_zoom: float = 5.0  # raising it makes smaller robots fill the view, but blurs them
    min_source_height: float = 60.0  # of a robot that is cropped, in pixels of a 640x480 frame
    # Feet are cut off from this hidden share. Between 0 and this share they are left unlabelled,
    # since a box may end a little below the soles.
    min_cut_share: float = 0.06
    upright_aspect: float = 1.3  # a box with more height for its width is an upright robot
    fallen_aspect: float = 1.5  # a box with more width for its height is a fallen robot
    edge_margin: float = 0.01  # a box this near to an edge, in frame sides, may be cut by it


@dataclass(frozen=True)
class BandSettings:
    """How the strips around far objects are cut. A pair is the range of a random value."""

    zoom: tuple[float, float] = (0.55, 1.3)  # relative to a whole frame that fills the scene
    # The most that a far robot, and any other far object, is tall, in frame heights.
    max_robot_height: float = 0.3
    max_other_height: float = 0.08
    foot_row: tuple[float, float] = (0.25, 0.7)  # where that object ends, in strip heights


SETTINGS = NearViewSettings()
BANDS = BandSettings()
_ANY_VIEW = np.array([-10, -10, 10, 10], np.float32)  # a box in frame sides


class MatchViews(RealScenes):
    """`RealScenes` that also crop robots at the legs, and that label `ATTRIBUTE_NAMES`."""

    def __init__(
        self,
        images: Array,
        frames: Sequence[LabelledFrame],
        weights: Array,
        near_chance: float = SETTINGS.chance,
    ) -> None:
        self._near_chance = near_chance
        objects = [_with_attributes(_extend_unlabelled(frame.objects)) for frame in frames]
        super().__init__(images, objects, weights)
        self._standing = [
            (index, box) for index, frame in enumerate(frames) for box in _standing_robots(frame)
        ]
        self._standing_cumulative = np.cumsum([weights[index] for index, _ in self._standing])

    def _choose_crop(
        self, random: np.random.Generator, width: int, height: int
    ) -> tuple[int, Array, Array]:
        if not self._standing or random.random() >= self._near_chance:
            return super()._choose_crop(random, width, height)
        index, box = self._standing[draw_index(self._standing_cumulative, random)]
        robot_height = box[3] - box[1]
        cut_row = box[3] - random.uniform(*SETTINGS.hidden_share) * robot_height
        zoom = np.exp(random.uniform(*np.log(SETTINGS.robot_height))) * height / robot_height
        # Zoom in at least so far that the frame fills the view above the cut.
        zoom = min(max(zoom, height / cut_row), SETTINGS.max_zoom * height / HEIGHT)
        left = random.uniform(0, width) - zoom * (box[0] + box[2]) / 2
        left = min(max(left, width - zoom * WIDTH), 0)
        return index, np.array([zoom, zoom]), np.array([left, height - zoom * cut_row])

    def _move_objects(
        self, objects: Detections, matrix: Array, width: int, height: int
    ) -> Detections:
        centres, halves = transform_boxes(objects.xyxy, matrix)
        feet = feet_labels(centres[:, 1] + halves[:, 1], 2 * halves[:, 1], height)
        # If the source frame may already have cut the feet, this view cannot bring them back.
        feet[(objects.xyxy[:, 3] > 1 - SETTINGS.edge_margin) & (feet == 0)] = UNKNOWN
        return moved_objects(objects.with_data(feet_cut_off=feet), matrix, width, height)


class FarViews(RealScenes):
    """Views of the strip around a far object, for scenes that are half as tall as a frame.

    The lower half of a frame is mostly bare carpet. Two such strips, one above the other, show
    twice as many of the small objects that are hardest to learn.
    """

    def __init__(self, images: Array, frames: Sequence[LabelledFrame], weights: Array) -> None:
        objects = [_with_attributes(_extend_unlabelled(frame.objects)) for frame in frames]
        super().__init__(images, objects, weights)
        self.far_boxes = [_far_objects(frame) for frame in frames]
        self._far_cumulative = np.cumsum(weights * [len(each) > 0 for each in self.far_boxes])

    def _choose_crop(
        self, random: np.random.Generator, width: int, height: int
    ) -> tuple[int, Array, Array]:
        index = draw_index(self._far_cumulative, random)
        box = self.far_boxes[index][random.integers(len(self.far_boxes[index]))]
        zoom = np.exp(random.uniform(*np.log(BANDS.zoom))) * 2 * height / HEIGHT
        left = random.uniform(0, width) - zoom * (box[0] + box[2]) / 2
        left = sorted([0, left, width - zoom * WIDTH])[1]  # show as much of the frame as fits
        top = min(random.uniform(*BANDS.foot_row) * height - zoom * box[3], 0)
        return index, np.array([zoom, zoom]), np.array([left, top])

    def _move_objects(
        self, objects: Detections, matrix: Array, width: int, height: int
    ) -> Detections:
        unknown = np.full(len(objects), UNKNOWN)
        return moved_objects(objects.with_data(feet_cut_off=unknown), matrix, width, height)


def _far_objects(frame: LabelledFrame) -> Array:
    """Return the boxes (N, 4), in source pixels, of a frame's small objects of any class."""
    objects = frame.objects[~frame.objects.data["ignored"]]
    limits = np.where(objects.class_id == ROBOT, BANDS.max_robot_height, BANDS.max_other_height)
    return np.asarray(objects.xyxy[objects.xyxy[:, 3] - objects.xyxy[:, 1] < limits] * FULL_SIZE)


def feet_labels(bottoms: Array, heights: Array, view_height: int) -> Array:
    """Return `feet_cut_off` (N,) for whole robots with these bottom rows and heights in pixels.

    A robot far above the bottom edge is left UNKNOWN. The detector never asks the network about
    those, and they are so many that it would learn to answer "in view" whenever it is in doubt.
    """
    hidden = bottoms - view_height
    is_just_in_view = (hidden <= 0) & (hidden >= -AttributeThresholds.max_edge_gap * heights)
    return np.select([hidden >= SETTINGS.min_cut_share * heights, is_just_in_view], [1, 0], UNKNOWN)


def count_standing_robots(frames: Sequence[LabelledFrame]) -> int:
    """Count the robots that can be cropped at the legs."""
    return sum(len(_standing_robots(frame)) for frame in frames)


def _standing_robots(frame: LabelledFrame) -> Array:
    """Return the boxes (N, 4), in source pixels, of large, whole and upright robots."""
    boxes = true_boxes(frame.objects, ROBOT)
    is_whole = np.minimum(boxes[:, 1], 1 - boxes[:, 3]) > SETTINGS.edge_margin
    boxes = boxes * FULL_SIZE
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    min_heights = np.maximum(SETTINGS.upright_aspect * widths, SETTINGS.min_source_height)
    return np.asarray(boxes[is_whole & (heights > min_heights)])


def _extend_unlabelled(objects: Detections) -> Detections:
    """Let a class that is unlabelled in a frame be so in all of any view, even past the frame."""
    is_whole = objects.data["ignored"] & (objects.xyxy == WHOLE_IMAGE).all(1)
    return replace(objects, xyxy=np.where(is_whole[:, None], _ANY_VIEW, objects.xyxy))


def _with_attributes(objects: Detections) -> Detections:
    """Label the posture from the box's shape, unless an edge of the frame may have changed it."""
    widths, heights = ((objects.xyxy[:, 2:] - objects.xyxy[:, :2]) * (WIDTH, HEIGHT)).T
    is_inside = np.abs(objects.xyxy - 0.5) < 0.5 - SETTINGS.edge_margin
    fallen = np.full(len(objects), UNKNOWN)
    fallen[(heights > SETTINGS.upright_aspect * widths) & is_inside[:, 0] & is_inside[:, 2]] = 0
    fallen[(widths > SETTINGS.fallen_aspect * heights) & is_inside[:, 1] & is_inside[:, 3]] = 1
    return objects.with_data(jersey=np.full(len(objects), UNKNOWN), fallen=fallen)
