"""Show the field tracker's list in RViz."""

import math
from typing import Any

from geometry_msgs.msg import Point
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from nao_detector_ros.drawing import JERSEY_COLOURS, ellipse_of
from nao_detector_ros.results import JERSEY_CODES, POSTURE_CODES

LIFETIME = Duration(seconds=1)  # so that the markers vanish when the node stops
UPRIGHT_BODY = (0.44, 0.96)  # a cylinder's diameter and height, in robot heights
FALLEN_BODY = (0.79, 0.26)
ELLIPSE_THICKNESS = 0.005  # metres
TEXT_HEIGHT = 0.15  # metres
ARROW_DIAMETERS = (0.02, 0.05)  # metres, of the shaft and of the tip
UNSEEN_AFTER = 0.5  # seconds, after which a robot is drawn fainter
SEEN_OPACITY = 0.9
UNSEEN_OPACITY = 0.4
ELLIPSE_OPACITY = 0.33  # as a share of the body's

_COLOURS = {code: JERSEY_COLOURS[name] for name, code in JERSEY_CODES.items()}


def to_markers(tracks: Any, robot_height: float) -> Any:
    """Return a MarkerArray that replaces the last one with the robots of a RobotTrackArray."""
    markers = [Marker(action=Marker.DELETEALL)]
    for robot in tracks.robots:
        markers += _robot_markers(robot, robot_height)
    for marker in markers:
        marker.header = tracks.header
    return MarkerArray(markers=markers)


def _robot_markers(robot: Any, robot_height: float) -> list[Any]:
    """Return a RobotTrack's body, 90% ellipse and id, and an arrow for one second of walking."""
    shape = FALLEN_BODY if robot.posture == POSTURE_CODES[True] else UPRIGHT_BODY
    diameter, height = (share * robot_height for share in shape)
    body = _marker(robot, "body", Marker.CYLINDER, height / 2, (diameter, diameter, height))

    major, minor, angle = ellipse_of(robot.position.covariance)
    disc = (2 * major, 2 * minor, ELLIPSE_THICKNESS)
    ellipse = _marker(robot, "ellipse", Marker.CYLINDER, 0.0, disc)
    ellipse.pose.orientation.z = math.sin(angle / 2)
    ellipse.pose.orientation.w = math.cos(angle / 2)
    ellipse.color.a *= ELLIPSE_OPACITY

    above = height + TEXT_HEIGHT
    label = _marker(robot, "id", Marker.TEXT_VIEW_FACING, above, (0.0, 0.0, TEXT_HEIGHT))
    label.text = f"#{robot.track_id}"
    if not robot.velocity_known:
        return [body, ellipse, label]

    arrow = _marker(robot, "velocity", Marker.ARROW, height, (*ARROW_DIAMETERS, 0.0))
    arrow.points = [Point(), Point(x=robot.velocity_x, y=robot.velocity_y)]
    return [body, ellipse, label, arrow]


def _marker(robot: Any, part: str, kind: int, z: float, scale: tuple[float, float, float]) -> Any:
    """Return a marker `z` metres above a robot's position, in its jersey's colour."""
    blue, green, red = (value / 255 for value in _COLOURS.get(robot.jersey, JERSEY_COLOURS[None]))
    opacity = SEEN_OPACITY if robot.unseen_time < UNSEEN_AFTER else UNSEEN_OPACITY
    colour = ColorRGBA(r=red, g=green, b=blue, a=opacity)
    marker = Marker(ns=part, id=robot.track_id, type=kind, color=colour, lifetime=LIFETIME.to_msg())
    marker.pose.position = Point(x=robot.position.x, y=robot.position.y, z=z)
    marker.scale.x, marker.scale.y, marker.scale.z = scale
    return marker
