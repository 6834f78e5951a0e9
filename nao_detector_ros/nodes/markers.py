"""Show the field tracker's robots and ball, and a camera's markings, in RViz."""

import math
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Point
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from nao_detector_ros.drawing import (
    BALL_COLOUR,
    BOUNDARY_COLOUR,
    LINE_COLOUR,
    MARK_COLOUR,
    UNSEEN_AFTER,
    ellipse_of,
    jersey_colour,
    mark_letter,
)
from nao_detector_ros.field.ball.tracker import TrackedBall
from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.ground import GroundPosition
from nao_detector_ros.field.track import TrackedRobot
from nao_detector_ros.markings.found import Markings
from nao_detector_ros.markings.results import known_points
from nao_detector_ros.results import POSTURE_CODES
from onboard_common.images.drawing import Colour

LIFETIME = Duration(seconds=1)  # so that the markers vanish when the node stops
UPRIGHT_BODY = (0.44, 0.96)  # a cylinder's diameter and height, in robot heights
FALLEN_BODY = (0.79, 0.26)
BALL_DIAMETER = 0.175  # in robot heights
ELLIPSE_THICKNESS = 0.005  # metres
LINE_WIDTH = 0.03  # metres
TEXT_HEIGHT = 0.15  # metres
ARROW_DIAMETERS = (0.02, 0.05)  # metres, of the shaft and of the tip
SEEN_OPACITY = 0.9
UNSEEN_OPACITY = 0.4
ELLIPSE_OPACITY = 0.33  # as a share of the body's


def to_markers(header: Any, field: FieldList, robot_height: float) -> Any:
    """Return a MarkerArray that replaces the last one with the robots and the ball of a list."""
    markers = [Marker(action=Marker.DELETEALL)]
    for robot in field.robots:
        markers += _robot_markers(robot, robot_height)
    diameter = BALL_DIAMETER * robot_height
    if field.ball:
        markers += _ball_markers(field.ball, diameter)
    else:
        for index, position in enumerate(field.ball_candidates):
            faint = _Painter(index, position, BALL_COLOUR, UNSEEN_OPACITY * ELLIPSE_OPACITY)
            markers.append(faint.sphere("ball_candidate", diameter))
    for marker in markers:
        marker.header = header
    return MarkerArray(markers=markers)


def to_marking_markers(header: Any, markings: Markings) -> Any:
    """Return a MarkerArray that replaces the last one with a frame's markings on the ground."""
    markers = [Marker(action=Marker.DELETEALL)]
    strips = [("line", LINE_COLOUR, each.ground) for each in markings.lines]
    strips.append(
        ("boundary", BOUNDARY_COLOUR, markings.boundary.ground if markings.boundary else None)
    )
    for index, (part, colour, ground) in enumerate(strips):
        if ground is not None and len(points := known_points(ground)) > 1:
            painter = _Painter(index, _at(0.0, 0.0), colour, SEEN_OPACITY)
            markers.append(painter.marker(part, Marker.LINE_STRIP, 0.0, (LINE_WIDTH, 0.0, 0.0)))
            markers[-1].points = [Point(x=x, y=y) for x, y in points.tolist()]
    for index, mark in enumerate(markings.marks):
        if mark.ground:
            painter = _Painter(index, _at(*mark.ground), MARK_COLOUR, SEEN_OPACITY)
            size = (0.0, 0.0, TEXT_HEIGHT)
            markers.append(painter.marker("mark", Marker.TEXT_VIEW_FACING, TEXT_HEIGHT / 2, size))
            markers[-1].text = mark_letter(mark)
    for marker in markers:
        marker.header = header
    return MarkerArray(markers=markers)


def _at(x: float, y: float) -> GroundPosition:
    return GroundPosition(x, y, (0.0, 0.0, 0.0, 0.0))


def _robot_markers(robot: TrackedRobot, robot_height: float) -> list[Any]:
    """Return a robot's body, 90% ellipse and id, and an arrow for one second of walking."""
    colour = jersey_colour(robot.attributes.jersey)
    painter = _Painter(robot.track_id, robot.position, colour, _opacity(robot.unseen_time))
    shape = FALLEN_BODY if robot.attributes.posture == POSTURE_CODES[True] else UPRIGHT_BODY
    diameter, height = (share * robot_height for share in shape)
    body = painter.marker("body", Marker.CYLINDER, height / 2, (diameter, diameter, height))
    above = height + TEXT_HEIGHT
    label = painter.marker("id", Marker.TEXT_VIEW_FACING, above, (0.0, 0.0, TEXT_HEIGHT))
    label.text = f"#{robot.track_id}"
    markers = [body, painter.ellipse("ellipse"), label]
    if robot.velocity:
        markers.append(painter.arrow("velocity", height, robot.velocity))
    return markers


def _ball_markers(ball: TrackedBall, diameter: float) -> list[Any]:
    """Return the ball, its 90% ellipse, and an arrow for one second of its velocity."""
    painter = _Painter(0, ball.position, BALL_COLOUR, _opacity(ball.unseen_time))
    markers = [painter.sphere("ball", diameter), painter.ellipse("ball_ellipse")]
    if ball.velocity:
        markers.append(painter.arrow("ball_velocity", diameter / 2, ball.velocity))
    return markers


def _opacity(unseen_time: float) -> float:
    return SEEN_OPACITY if unseen_time < UNSEEN_AFTER else UNSEEN_OPACITY


@dataclass(frozen=True)
class _Painter:
    """Makes the markers of one object. Each `part` is a namespace that RViz can hide."""

    marker_id: int
    position: GroundPosition
    colour: Colour
    opacity: float

    def marker(self, part: str, kind: int, z: float, scale: tuple[float, float, float]) -> Any:
        """Return a marker `z` metres above the object's position."""
        blue, green, red = (value / 255 for value in self.colour)
        marker = Marker(ns=part, id=self.marker_id, type=kind, lifetime=LIFETIME.to_msg())
        marker.color = ColorRGBA(r=red, g=green, b=blue, a=self.opacity)
        marker.pose.position = Point(x=self.position.x, y=self.position.y, z=z)
        marker.scale.x, marker.scale.y, marker.scale.z = scale
        return marker

    def sphere(self, part: str, diameter: float) -> Any:
        return self.marker(part, Marker.SPHERE, diameter / 2, (diameter, diameter, diameter))

    def ellipse(self, part: str) -> Any:
        major, minor, angle = ellipse_of(self.position.covariance)
        ellipse = self.marker(part, Marker.CYLINDER, 0.0, (2 * major, 2 * minor, ELLIPSE_THICKNESS))
        ellipse.pose.orientation.z = math.sin(angle / 2)
        ellipse.pose.orientation.w = math.cos(angle / 2)
        ellipse.color.a *= ELLIPSE_OPACITY
        return ellipse

    def arrow(self, part: str, z: float, velocity: tuple[float, float]) -> Any:
        arrow = self.marker(part, Marker.ARROW, z, (*ARROW_DIAMETERS, 0.0))
        arrow.points = [Point(), Point(x=velocity[0], y=velocity[1])]
        return arrow
