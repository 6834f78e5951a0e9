"""Tracked robots for RViz."""

import math
from typing import Any

from geometry_msgs.msg import Point
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from nao_detector_ros.drawing import JERSEY_COLOURS, ellipse_of
from nao_detector_ros.results import JERSEY_CODES, POSTURE_CODES

LIFETIME = Duration(seconds=1)  # so that they vanish with the node
_COLOURS = {code: JERSEY_COLOURS[name] for name, code in JERSEY_CODES.items()}


def to_markers(tracks: Any) -> Any:
    """From a RobotTrackArray: each robot's body, 90% ellipse, id, and a second of its velocity."""
    markers = [Marker(header=tracks.header, action=Marker.DELETEALL)]
    for robot in tracks.robots:
        is_fallen = robot.posture == POSTURE_CODES[True]
        width, height = (0.45, 0.15) if is_fallen else (0.25, 0.55)
        major, minor, angle = ellipse_of(robot.position.covariance)
        body = _marker(robot, "body", Marker.CYLINDER, height / 2, (width, width, height))
        ellipse = _marker(robot, "ellipse", Marker.CYLINDER, 0.0, (2 * major, 2 * minor, 0.005))
        ellipse.pose.orientation.z = math.sin(angle / 2)
        ellipse.pose.orientation.w = math.cos(angle / 2)
        ellipse.color.a /= 3
        label = _marker(robot, "id", Marker.TEXT_VIEW_FACING, height + 0.1, (0.0, 0.0, 0.15))
        label.text = f"#{robot.track_id}"
        markers += [body, ellipse, label]
        if robot.velocity_known:
            arrow = _marker(robot, "velocity", Marker.ARROW, height, (0.02, 0.05, 0.0))
            arrow.points = [Point(), Point(x=robot.velocity_x, y=robot.velocity_y)]
            markers.append(arrow)
    for marker in markers:
        marker.header = tracks.header
    return MarkerArray(markers=markers)


def _marker(robot: Any, part: str, kind: int, z: float, scale: tuple[float, float, float]) -> Any:
    """In the jersey's colour, and fainter while the robot is unseen."""
    blue, green, red = (value / 255 for value in _COLOURS.get(robot.jersey, _COLOURS[0]))
    colour = ColorRGBA(r=red, g=green, b=blue, a=0.9 if robot.unseen_time < 0.5 else 0.4)
    marker = Marker(ns=part, id=robot.track_id, type=kind, color=colour, lifetime=LIFETIME.to_msg())
    marker.pose.position = Point(x=robot.position.x, y=robot.position.y, z=z)
    marker.scale.x, marker.scale.y, marker.scale.z = scale
    return marker
