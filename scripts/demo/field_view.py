"""Draw the field node's robots and ball from above, beside the upper camera's picture."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from nao_detector_ros.field_map import SIDE, FieldMap
from nao_detector_ros.field_results import read_field
from nao_detector_ros.results import read_observation
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.simulation.recording import START
from onboard_common.arrays import Array
from onboard_common.images.drawing import WHITE, draw_text
from onboard_common.images.image_messages import decode_message
from onboard_common.messages import stamp_of


def camera_beside_field(
    match: Match, images: list[Any], boxes: list[list[Any]], tracks: list[Any], balls: list[Any]
) -> Iterator[Array]:
    """Yield each image as a BGR picture, with the map of the same moment to its right.

    `boxes` holds each camera's RobotBoxArray messages, `tracks` the RobotTrackArray messages, and
    `balls` the BallTrack messages. The map has a cross at each true position.
    """
    tracks_by_stamp = {stamp_of(message): message for message in tracks}
    balls_by_stamp = {stamp_of(message): message for message in balls}
    field_map = FieldMap()
    for image in images:
        stamp = stamp_of(image)
        if stamp not in tracks_by_stamp:
            continue
        frames = [frame for camera in boxes for frame in camera if stamp_of(frame) == stamp]
        field = read_field(tracks_by_stamp[stamp], balls_by_stamp.get(stamp))
        above = field_map.draw(field, [read_observation(frame) for frame in frames])
        time = (stamp - START) / 1e9
        for x, y in (*match.positions(time), match.ball_motion(time)[0]):
            cv2.drawMarker(above, field_map.to_pixel(x, y), WHITE, cv2.MARKER_TILTED_CROSS, 8)
        draw_text(above, "x: the truth", SIDE, 18)
        picture = decode_message(image).bgr().copy()
        draw_text(picture, "rendered", 6, len(picture) - 10)
        yield np.hstack([picture, above])
