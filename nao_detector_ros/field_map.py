"""Draw the field tracker's list as a view from above, in which the observing robot faces up."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from nao_detector_ros.drawing import (
    BALL_COLOUR,
    BOUNDARY_COLOUR,
    MARK_COLOUR,
    UNSEEN_AFTER,
    ellipse_of,
    jersey_colour,
    mark_letter,
)
from nao_detector_ros.field.ball.tracker import TrackedBall
from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.ground import GroundView
from nao_detector_ros.field.sizes import NAO_HEIGHT
from nao_detector_ros.field.track import TrackedRobot
from nao_detector_ros.markings.found import Markings
from nao_detector_ros.markings.results import known_points
from nao_detector_ros.observation import Observation
from nao_detector_ros.results import POSTURE_CODES
from onboard_common.arrays import Array
from onboard_common.images.drawing import WHITE, Colour, draw_text

SIDE = 480  # pixels
PIXELS_PER_METRE = 70  # among NAOs; larger robots get a smaller scale
OBSERVER_ROW = 0.75 * SIDE  # low in the map, since most robots are ahead
MAX_PIXELS = 20 * SIDE  # lengths are cut to this, so that OpenCV's integers hold them
ROBOT_RADIUS = 9  # pixels
BALL_RADIUS = 5  # pixels
ROBOT_ARROW_SECONDS = 3.0  # an arrow shows how far its object would move in this time
BALL_ARROW_SECONDS = 1.0

CARPET_COLOUR = (40, 85, 35)  # BGR, as are the next two
VIEW_COLOUR = (55, 125, 50)
RING_COLOUR = (90, 140, 85)


class FieldMap:
    """Draws maps at a scale that suits robots of this height in metres."""

    def __init__(self, robot_height: float = NAO_HEIGHT) -> None:
        self._scale = PIXELS_PER_METRE * NAO_HEIGHT / robot_height
        self._reach = math.hypot(SIDE, SIDE) / self._scale  # metres; beyond the map's corners

    def draw(self, field: FieldList | None, observations: Sequence[Observation]) -> Array:
        """Return a BGR picture (SIDE, SIDE, 3) of a list, over the ground that the cameras see.

        That ground and its markings come from each camera's latest observation. There is a ring at
        every metre. Without a list, the picture says so.
        """
        picture = np.full((SIDE, SIDE, 3), CARPET_COLOUR, np.uint8)
        for view in filter(None, (each.view for each in observations)):
            self._draw_view(picture, view)
        observer = self.to_pixel(0, 0)
        for metres in range(1, math.ceil(self._reach)):
            cv2.circle(picture, observer, round(metres * self._scale), RING_COLOUR, 1, cv2.LINE_AA)
        for markings in filter(None, (each.markings for each in observations)):
            self._draw_markings(picture, markings)
        cv2.drawMarker(picture, observer, WHITE, cv2.MARKER_TRIANGLE_UP, 18, 2, cv2.LINE_AA)
        if field:
            for robot in field.robots:
                self._draw_robot(picture, robot)
            self._draw_ball(picture, field)
        draw_text(picture, _caption(field), 6, 18)
        draw_text(picture, "Ellipses: 90%. Rings: metres. Hollow: unseen", 6, SIDE - 10)
        return picture

    def to_pixel(self, x: float, y: float) -> tuple[int, int]:
        """Return the map's (column, row) of a point `x` metres ahead and `y` metres to the left."""
        return SIDE // 2 - self._pixels(y), round(OBSERVER_ROW) - self._pixels(x)

    def _pixels(self, metres: float) -> int:
        pixels = metres * self._scale
        return round(pixels) if abs(pixels) < MAX_PIXELS else MAX_PIXELS

    def _draw_view(self, picture: Array, view: GroundView) -> None:
        if not view.is_finite():
            return
        angles = np.linspace(view.yaw - view.half_angle, view.yaw + view.half_angle, 12)
        near_edge = [(min(view.min_range, self._reach), angle) for angle in angles]
        far_edge = [(min(view.max_range, self._reach), angle) for angle in angles[::-1]]
        outline = [
            self.to_pixel(view.x + metres * math.cos(angle), view.y + metres * math.sin(angle))
            for metres, angle in near_edge + far_edge
        ]
        cv2.fillPoly(picture, [np.array(outline, np.int32)], VIEW_COLOUR, cv2.LINE_AA)

    def _draw_markings(self, picture: Array, markings: Markings) -> None:
        for line in markings.lines:
            if line.ground is not None:
                outline = np.array(
                    [self.to_pixel(*each) for each in line.ground.tolist()], np.int32
                )
                cv2.polylines(picture, [outline], False, WHITE, 2, cv2.LINE_AA)
        if markings.boundary and markings.boundary.ground is not None:
            for x, y in known_points(markings.boundary.ground).tolist():
                cv2.circle(picture, self.to_pixel(x, y), 1, BOUNDARY_COLOUR, cv2.FILLED)
        for mark in markings.marks:
            if mark.ground:
                place = self.to_pixel(*mark.ground)
                cv2.putText(picture, mark_letter(mark), place, 0, 0.4, MARK_COLOUR, 1, cv2.LINE_AA)

    def _draw_robot(self, picture: Array, robot: TrackedRobot) -> None:
        colour = jersey_colour(robot.attributes.jersey)
        column, row = self._draw_track(picture, robot, colour, ROBOT_RADIUS, ROBOT_ARROW_SECONDS)
        if 0 <= column < SIDE and 0 <= row < SIDE:
            fallen = " fallen" if robot.attributes.posture == POSTURE_CODES[True] else ""
            beside = column + ROBOT_RADIUS + 4, row + ROBOT_RADIUS + 4
            draw_text(picture, f"#{robot.track_id}{fallen}", *beside, colour)

    def _draw_ball(self, picture: Array, field: FieldList) -> None:
        """Draw the ball. If it is unknown, draw a question mark at each candidate."""
        if field.ball:
            self._draw_track(picture, field.ball, BALL_COLOUR, BALL_RADIUS, BALL_ARROW_SECONDS)
            return
        for each in field.ball_candidates:
            column, row = self.to_pixel(each.x, each.y)
            corner = column - BALL_RADIUS, row + BALL_RADIUS
            cv2.putText(picture, "?", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, BALL_COLOUR, 2)

    def _draw_track(
        self,
        picture: Array,
        tracked: TrackedRobot | TrackedBall,
        colour: Colour,
        radius: int,
        arrow_seconds: float,
    ) -> tuple[int, int]:
        """Draw a disc with its ellipse and its velocity, and return the disc's centre."""
        x, y = tracked.position.x, tracked.position.y
        centre = self.to_pixel(x, y)
        *half_axes, angle = ellipse_of(tracked.position.covariance)
        axes = [self._pixels(metres) for metres in half_axes]
        cv2.ellipse(picture, centre, axes, -90 - math.degrees(angle), 0, 360, colour, 1)
        thickness = cv2.FILLED if tracked.unseen_time < UNSEEN_AFTER else 2
        cv2.circle(picture, centre, radius, colour, thickness, cv2.LINE_AA)
        if tracked.velocity:
            forward, left = (arrow_seconds * each for each in tracked.velocity)
            tip = self.to_pixel(x + forward, y + left)
            cv2.arrowedLine(picture, centre, tip, colour, 2, cv2.LINE_AA, tipLength=0.25)
        return centre


def _caption(field: FieldList | None) -> str:
    if field is None:
        return "no ground positions"
    if field.ball is None:
        return "ball: unknown"
    speed = f", {math.hypot(*field.ball.velocity):.1f} m/s" if field.ball.velocity else ""
    return f"ball: {field.ball.position.range:.1f} m away{speed}"
