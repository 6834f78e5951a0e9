"""Draw the field node's list of robots as a map from above, beside the upper camera's picture."""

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

MAP_SIDE = 480  # pixels; the same as the height of the camera's picture
PIXELS_PER_METRE = 85
OBSERVER_ROW = 0.82 * MAP_SIDE  # low in the map, since most robots are ahead
RING_RANGES = (1, 2, 3, 4, 5)  # metres
MAX_VIEW_RANGE = 9.0  # metres; beyond the map's corners
ARROW_SECONDS = 3.0  # an arrow shows how far its robot would walk in this time
HOLLOW_AFTER = 0.5  # seconds unseen after which a robot is drawn as a ring

CARPET_COLOUR = (40, 85, 35)  # BGR, as are the next two
VIEW_COLOUR = (55, 125, 50)
RING_COLOUR = (90, 140, 85)


def camera_beside_field(
    match: Match, images: list[Any], boxes: list[list[Any]], tracks: list[Any]
) -> Iterator[Array]:
    """Yield each image as a BGR picture, with the map of the same moment to its right.

    `boxes` holds each camera's RobotBoxArray messages, and `tracks` the RobotTrackArray messages.
    """
    tracks_by_stamp = {stamp_of(message): message for message in tracks}
    for image in images:
        stamp = stamp_of(image)
        if stamp not in tracks_by_stamp:
            continue
        views = [frame.view for camera in boxes for frame in camera if stamp_of(frame) == stamp]
        true_positions = match.positions((stamp - START) / 1e9)
        picture = decode_message(image).bgr().copy()
        draw_text(picture, "rendered", 6, len(picture) - 10)
        yield np.hstack([picture, _draw_map(tracks_by_stamp[stamp], views, true_positions)])


def _draw_map(tracks: Any, views: list[Any], true_positions: Array) -> Array:
    """Draw the tracked robots over the cameras' views, with a cross at each true position."""
    picture = np.full((MAP_SIDE, MAP_SIDE, 3), CARPET_COLOUR, np.uint8)
    for view in views:
        if view.known:
            _draw_view(picture, view)
    observer = _to_pixel(0, 0)
    for metres in RING_RANGES:
        cv2.circle(picture, observer, metres * PIXELS_PER_METRE, RING_COLOUR, 1, cv2.LINE_AA)
    cv2.drawMarker(picture, observer, WHITE, cv2.MARKER_TRIANGLE_UP, 18, 2, cv2.LINE_AA)
    for robot in tracks.robots:
        _draw_robot(picture, robot)
    for x, y in true_positions:
        cv2.drawMarker(picture, _to_pixel(x, y), WHITE, cv2.MARKER_TILTED_CROSS, 8)
    draw_text(picture, "robots, with 90% ellipses. x: the truth. Rings: metres", 6, MAP_SIDE - 10)
    return picture


def _draw_view(picture: Array, view: Any) -> None:
    """Light the part of the ground that a GroundView message says a camera sees."""
    angles = np.linspace(view.yaw - view.half_angle, view.yaw + view.half_angle, 12)
    near_edge = [(view.min_range, angle) for angle in angles]
    far_edge = [(min(view.max_range, MAX_VIEW_RANGE), angle) for angle in angles[::-1]]
    outline = [
        _to_pixel(view.x + metres * math.cos(angle), view.y + metres * math.sin(angle))
        for metres, angle in near_edge + far_edge
    ]
    cv2.fillPoly(picture, [np.array(outline, np.int32)], VIEW_COLOUR, cv2.LINE_AA)


def _draw_robot(picture: Array, robot: Any) -> None:
    """Draw a RobotTrack message in its jersey's colour, with its ellipse, velocity and id."""
    colour = JERSEY_COLOURS[list(JERSEY_CODES)[robot.jersey]]
    x, y = robot.position.x, robot.position.y
    centre = _to_pixel(x, y)
    *half_axes, angle = ellipse_of(robot.position.covariance)
    axes = [round(metres * PIXELS_PER_METRE) for metres in half_axes]
    cv2.ellipse(picture, centre, axes, -90 - math.degrees(angle), 0, 360, colour, 1)
    thickness = cv2.FILLED if robot.unseen_time < HOLLOW_AFTER else 2
    cv2.circle(picture, centre, 9, colour, thickness, cv2.LINE_AA)
    if robot.velocity_known:
        tip = _to_pixel(x + ARROW_SECONDS * robot.velocity_x, y + ARROW_SECONDS * robot.velocity_y)
        cv2.arrowedLine(picture, centre, tip, colour, 2, cv2.LINE_AA, tipLength=0.25)
    draw_text(picture, f"#{robot.track_id}", *_to_pixel(x - 0.1, y - 0.2), colour)


def _to_pixel(x: float, y: float) -> tuple[int, int]:
    """Return the map's (column, row) of a point `x` metres ahead and `y` metres to the left."""
    return round(MAP_SIDE / 2 - y * PIXELS_PER_METRE), round(OBSERVER_ROW - x * PIXELS_PER_METRE)
