"""Results as our messages and as JSON, for the nodes and for the command."""

import math
from typing import Any

import numpy as np

from nao_detector_ros.detection.classes import JERSEYS
from nao_detector_ros.field.ground import GroundPosition, GroundView
from nao_detector_ros.field.tracker import Measurement, TrackedRobot
from nao_detector_ros.observation import Observation, Sighting
from onboard_common.messages import Make, or_nan

# RobotBox's constants. 0 is unknown in each.
JERSEY_CODES = {None: 0} | {name: code for code, name in enumerate(JERSEYS, 1)}
TEAM_CODES = {None: 0, "own": 1, "opponent": 2}
POSTURE_CODES = {None: 0, False: 1, True: 2}
FEET_IN_IMAGE, FEET_CUT_OFF = 1, 2
UNKNOWN_TRACK = 0

_NOWHERE = GroundPosition(math.nan, math.nan, (math.nan, math.nan, math.nan, math.nan))
_NO_VIEW = GroundView(*[math.nan] * 6)


def box_array_fields(observation: Observation, ground_frame: str, make: Make) -> dict[str, Any]:
    """A RobotBoxArray's, without the header."""
    view = observation.view
    fields = {
        "robots": [_robot_box(each, make) for each in observation.robots],
        "ground_frame": ground_frame if view else "",
        "view": make("GroundView", known=view is not None, **vars(view or _NO_VIEW)),
    }
    for name, found in (("balls", observation.balls), ("goal_posts", observation.goal_posts)):
        fields[f"{name}_known"] = found is not None
        fields[name] = [make("ObjectBox", **_box_fields(each, make)) for each in found or ()]
    return fields


def _box_fields(sighting: Sighting, make: Make) -> dict[str, Any]:
    return {
        **dict(zip(("x_min", "y_min", "x_max", "y_max"), sighting.box, strict=True)),
        "score": sighting.score,
        "position": _position(sighting.position, make),
    }


def _robot_box(robot: Sighting, make: Make) -> Any:
    distance, stddev = robot.range or (math.nan, math.nan)
    return make(
        "RobotBox",
        **_box_fields(robot, make),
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


def _position(position: GroundPosition | None, make: Make) -> Any:
    place = position or _NOWHERE
    covariance = np.array(place.covariance, np.float32)
    known = position is not None
    return make("GroundPosition", known=known, x=place.x, y=place.y, covariance=covariance)


def json_fields(observation: Observation) -> dict[str, Any]:
    """What a `--jsonl` line says of a frame's contents."""
    robots = [
        _json_box(each)
        | {
            "track_id": each.track_id,
            "bearing": each.bearing,
            "jersey": each.jersey,
            "team": each.team,
            "fallen": each.fallen,
            "feet_cut_off": each.feet_cut_off,
            "range": each.range.mean if each.range else None,
            "range_stddev": each.range.stddev if each.range else None,
        }
        for each in observation.robots
    ]
    return {
        "robots": robots,
        "balls": [_json_box(each) for each in observation.balls or ()],
        "goal_posts": [_json_box(each) for each in observation.goal_posts or ()],
    }


def _json_box(sighting: Sighting) -> dict[str, Any]:
    place = sighting.position
    return {
        "box": sighting.box,
        "score": sighting.score,
        "position": [place.x, place.y] if place else None,
        "covariance": [place.covariance[:2], place.covariance[2:]] if place else None,
    }


def read_box_array(message: Any) -> tuple[list[Measurement], GroundView | None]:
    """A RobotBoxArray's robots that have a position, and its view."""
    measurements = []
    for each in message.robots:
        if (at := each.position).known:
            position = GroundPosition(at.x, at.y, tuple(at.covariance.tolist()))
            attributes = each.jersey, each.team, each.posture
            measurements.append(Measurement(position, each.score, attributes))
    view = GroundView(*(getattr(message.view, name) for name in vars(_NO_VIEW)))
    return measurements, view if message.view.known else None


def track_message(robot: TrackedRobot, make: Make) -> Any:
    """A RobotTrack."""
    jersey, team, posture = robot.attributes
    velocity_x, velocity_y = robot.velocity or (math.nan, math.nan)
    return make(
        "RobotTrack",
        track_id=robot.track_id,
        position=_position(robot.position, make),
        velocity_known=robot.velocity is not None,
        velocity_x=velocity_x,
        velocity_y=velocity_y,
        velocity_covariance=np.array(robot.velocity_covariance, np.float32),
        jersey=jersey,
        team=team,
        posture=posture,
        score=robot.score,
        unseen_time=robot.unseen_time,
    )
