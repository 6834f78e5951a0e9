"""The demo's view of `robots` from above."""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from nao_detector_ros.drawing import JERSEY_COLOURS, ellipse_of
from nao_detector_ros.results import JERSEY_CODES
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.simulation.recording import START
from onboard_common.arrays import Array
from onboard_common.images.drawing import WHITE, draw_text
from onboard_common.images.image_messages import decode_message
from onboard_common.messages import stamp_of

SIDE, PIXELS_A_METRE = 480, 85
CARPET, LIT, GRID = (40, 85, 35), (55, 125, 50), (90, 140, 85)
VELOCITY_SECONDS = 3


def _pixel(x: float, y: float) -> tuple[int, int]:
    return round(SIDE / 2 - y * PIXELS_A_METRE), round(SIDE * 0.82 - x * PIXELS_A_METRE)


def beside_the_field(
    match: Match, images: list[Any], boxes: list[list[Any]], tracks: list[Any]
) -> Iterator[Array]:
    """Each image, and the last RobotTrackArray of its stamp. `boxes` has each camera's messages."""
    by_stamp = {stamp_of(each): each for each in tracks}
    for image in images:
        if latest := by_stamp.get(stamp := stamp_of(image)):
            views = [each.view for heard in boxes for each in heard if stamp_of(each) == stamp]
            truths = match.positions((stamp - START) / 1e9)
            camera = decode_message(image).bgr().copy()
            draw_text(camera, "rendered", 6, len(camera) - 10)
            yield np.hstack([camera, _from_above(latest, views, truths)])


def _from_above(tracks: Any, views: list[Any], truths: Array) -> Array:
    """A RobotTrackArray over the cameras' GroundViews, with a cross at each true position."""
    picture = np.full((SIDE, SIDE, 3), CARPET, np.uint8)
    for view in (each for each in views if each.known):
        angles = np.linspace(view.yaw - view.half_angle, view.yaw + view.half_angle, 12)
        corners = [
            _pixel(view.x + reach * math.cos(angle), view.y + reach * math.sin(angle))
            for reach, order in ((view.min_range, 1), (min(view.max_range, 9), -1))
            for angle in angles[::order]
        ]
        cv2.fillPoly(picture, [np.array(corners, np.int32)], LIT, cv2.LINE_AA)
    for metres in range(1, 6):
        cv2.circle(picture, _pixel(0, 0), metres * PIXELS_A_METRE, GRID, 1, cv2.LINE_AA)
    cv2.drawMarker(picture, _pixel(0, 0), WHITE, cv2.MARKER_TRIANGLE_UP, 18, 2, cv2.LINE_AA)
    for robot in tracks.robots:
        colour = JERSEY_COLOURS[list(JERSEY_CODES)[robot.jersey]]
        x, y = robot.position.x, robot.position.y
        *half_axes, angle = ellipse_of(robot.position.covariance)
        axes = [round(each * PIXELS_A_METRE) for each in half_axes]
        cv2.ellipse(picture, _pixel(x, y), axes, -90 - math.degrees(angle), 0, 360, colour, 1)
        filling = cv2.FILLED if robot.unseen_time < 0.5 else 2
        cv2.circle(picture, _pixel(x, y), 9, colour, filling, cv2.LINE_AA)
        if robot.velocity_known:
            soon = x + VELOCITY_SECONDS * robot.velocity_x, y + VELOCITY_SECONDS * robot.velocity_y
            cv2.arrowedLine(picture, _pixel(x, y), _pixel(*soon), colour, 2, cv2.LINE_AA, 0, 0.25)
        draw_text(picture, f"#{robot.track_id}", *_pixel(x - 0.1, y - 0.2), colour)
    for x, y in truths:
        cv2.drawMarker(picture, _pixel(x, y), WHITE, cv2.MARKER_TILTED_CROSS, 8)
    draw_text(picture, "robots, with 90% ellipses. x: the truth. Rings: metres", 6, SIDE - 10)
    return picture
