"""Convert observations to our ROS messages and to JSON, and read the messages back.

The functions that build messages take `make`, a factory. The nodes pass rclpy's, and the command
passes one that works without ROS, so both write exactly the same messages.
"""

import math
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from nao_detector_ros.detection.classes import JERSEYS
from nao_detector_ros.field.ground import GroundPosition, GroundView
from nao_detector_ros.field.sizes import Gaussian
from nao_detector_ros.field.teams import Team
from nao_detector_ros.field.track import Attributes, Measurement
from nao_detector_ros.markings.results import marking_fields, markings_json, read_markings
from nao_detector_ros.observation import (
    BALL_LABEL,
    GOAL_POST_LABEL,
    ROBOT_LABEL,
    DetectedObject,
    Observation,
)
from onboard_common.messages import Make, or_nan

ValueT = TypeVar("ValueT")

# The constants of RobotBox.msg.
JERSEY_CODES = {None: 0} | {name: code for code, name in enumerate(JERSEYS, 1)}
TEAM_CODES: dict[Team | None, int] = {None: 0, "own": 1, "opponent": 2}
POSTURE_CODES = {None: 0, False: 1, True: 2}  # by whether the robot has fallen
FEET_IN_IMAGE = 1
FEET_CUT_OFF = 2
UNKNOWN_TRACK = 0

_VIEW_FIELDS = [each.name for each in fields(GroundView)]
_UNKNOWN_VIEW = GroundView(**dict.fromkeys(_VIEW_FIELDS, math.nan))
_UNKNOWN_POSITION = GroundPosition(math.nan, math.nan, (math.nan, math.nan, math.nan, math.nan))


# Writing messages


def box_array_fields(observation: Observation, ground_frame: str, make: Make) -> dict[str, Any]:
    """Return every field of a RobotBoxArray except its header."""
    view = observation.view
    return {
        "robots": [_robot_box(each, make) for each in observation.robots],
        "ground_frame": ground_frame if view else "",
        "view": make("GroundView", known=view is not None, **vars(view or _UNKNOWN_VIEW)),
        "balls_known": observation.balls is not None,
        "balls": [_object_box(each, make) for each in observation.balls or ()],
        "goal_posts_known": observation.goal_posts is not None,
        "goal_posts": [_object_box(each, make) for each in observation.goal_posts or ()],
        "other_labels": list(observation.other_labels),
        "other_objects": [_object_box(each, make) for each in observation.other_objects],
        **marking_fields(observation.markings, make),
    }


def _robot_box(robot: DetectedObject, make: Make) -> Any:
    distance, stddev = robot.range or (math.nan, math.nan)
    return make(
        "RobotBox",
        **_shared_box_fields(robot, make),
        track_id=robot.track_id or UNKNOWN_TRACK,
        bearing_known=robot.bearing is not None,
        bearing=or_nan(robot.bearing),
        jersey=JERSEY_CODES[robot.jersey],
        team=TEAM_CODES[robot.team],
        posture=POSTURE_CODES[robot.fallen],
        feet=FEET_CUT_OFF if robot.feet_cut_off else FEET_IN_IMAGE,
        range_known=robot.range is not None,
        range=distance,
        range_stddev=stddev,
    )


def _object_box(detected: DetectedObject, make: Make) -> Any:
    return make("ObjectBox", **_shared_box_fields(detected, make), label=detected.label)


def _shared_box_fields(detected: DetectedObject, make: Make) -> dict[str, Any]:
    """Return the fields that RobotBox and ObjectBox have in common."""
    return {
        **dict(zip(("x_min", "y_min", "x_max", "y_max"), detected.box, strict=True)),
        "score": detected.score,
        "position": position_message(detected.position, make),
    }


def position_message(position: GroundPosition | None, make: Make) -> Any:
    """Return a GroundPosition message. For None, it says that the position is unknown."""
    place = position or _UNKNOWN_POSITION
    covariance = np.array(place.covariance, np.float32)
    known = position is not None
    return make("GroundPosition", known=known, x=place.x, y=place.y, covariance=covariance)


# Writing JSON


def json_fields(observation: Observation) -> dict[str, Any]:
    """Return the lists of objects in one line of `--jsonl`."""
    return {
        "robots": [_robot_json(each) for each in observation.robots],
        "balls": [_object_json(each) for each in observation.balls or ()],
        "goal_posts": [_object_json(each) for each in observation.goal_posts or ()],
        "other_objects": [
            {"label": each.label, **_object_json(each)} for each in observation.other_objects
        ],
        **markings_json(observation.markings),
    }


def _object_json(detected: DetectedObject) -> dict[str, Any]:
    return {"box": detected.box, "score": detected.score, **position_json(detected.position)}


def position_json(place: GroundPosition | None) -> dict[str, Any]:
    """Return the keys `position` and `covariance`."""
    return {
        "position": [place.x, place.y] if place else None,
        "covariance": [place.covariance[:2], place.covariance[2:]] if place else None,
    }


def _robot_json(robot: DetectedObject) -> dict[str, Any]:
    return {
        **_object_json(robot),
        "track_id": robot.track_id,
        "bearing": robot.bearing,
        "jersey": robot.jersey,
        "team": robot.team,
        "fallen": robot.fallen,
        "feet_cut_off": robot.feet_cut_off,
        "range": robot.range.mean if robot.range else None,
        "range_stddev": robot.range.stddev if robot.range else None,
    }


# Reading messages


def read_measurements(message: Any) -> tuple[list[Measurement], GroundView | None]:
    """Return the field tracker's input from a RobotBoxArray: the placed robots, and the view."""
    measurements = [
        Measurement(position, each.score, Attributes(each.jersey, each.team, each.posture))
        for each in message.robots
        if (position := read_position(each.position))
    ]
    return measurements, _read_view(message.view)


def read_balls(message: Any) -> list[Measurement] | None:
    """Return a RobotBoxArray's placed balls, or None if its detector does not look for balls."""
    if not (message.balls or message.balls_known):
        return None
    return [
        Measurement(position, each.score)
        for each in message.balls
        if (position := read_position(each.position))
    ]


def read_observation(message: Any) -> Observation:
    """Return the observation that a RobotBoxArray was made from."""
    balls = [_read_object(each, BALL_LABEL) for each in message.balls]
    goal_posts = [_read_object(each, GOAL_POST_LABEL) for each in message.goal_posts]
    return Observation(
        robots=[_read_robot(each) for each in message.robots],
        balls=balls if balls or message.balls_known else None,
        goal_posts=goal_posts if goal_posts or message.goal_posts_known else None,
        other_labels=tuple(message.other_labels),
        other_objects=[_read_object(each, each.label) for each in message.other_objects],
        markings=read_markings(message),
        view=_read_view(message.view),
    )


def _read_object(message: Any, label: str) -> DetectedObject:
    box = message.x_min, message.y_min, message.x_max, message.y_max
    return DetectedObject(label, box, message.score, position=read_position(message.position))


def _read_robot(message: Any) -> DetectedObject:
    robot = _read_object(message, ROBOT_LABEL)
    robot.jersey = decode(JERSEY_CODES, message.jersey)
    robot.team = decode(TEAM_CODES, message.team)
    robot.fallen = decode(POSTURE_CODES, message.posture)
    robot.feet_cut_off = message.feet == FEET_CUT_OFF
    robot.track_id = message.track_id or None
    robot.bearing = message.bearing if message.bearing_known else None
    robot.range = Gaussian(message.range, message.range_stddev) if message.range_known else None
    return robot


def read_position(message: Any) -> GroundPosition | None:
    """Return the position in a GroundPosition message, or None if it is unknown."""
    if not message.known:
        return None
    return GroundPosition(message.x, message.y, tuple(message.covariance.tolist()))


def _read_view(message: Any) -> GroundView | None:
    return GroundView(*(getattr(message, name) for name in _VIEW_FIELDS)) if message.known else None


def decode(codes: dict[ValueT | None, int], code: int) -> ValueT | None:
    """Return the value that has this code. A code from a newer release gives None."""
    return next((value for value, own_code in codes.items() if own_code == code), None)
