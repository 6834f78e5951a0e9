"""Convert a `FieldList` to ROS messages and to JSON, and read the messages back.

As in `results.py`, the functions that build messages take `make`, a factory.
"""

import math
from typing import Any

import numpy as np

from nao_detector_ros.field.ball.tracker import TrackedBall
from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field.track import Attributes, TrackedRobot
from nao_detector_ros.results import (
    JERSEY_CODES,
    POSTURE_CODES,
    TEAM_CODES,
    decode,
    position_json,
    position_message,
    read_position,
)
from onboard_common.messages import Make, stamp_of

# Writing messages


def track_array_fields(field: FieldList, make: Make) -> dict[str, Any]:
    """Return every field of a RobotTrackArray except its header."""
    robots = [
        make(
            "RobotTrack",
            track_id=robot.track_id,
            **_motion_fields(robot, make),
            **robot.attributes._asdict(),
            score=robot.score,
        )
        for robot in field.robots
    ]
    return {"robots": robots, "odometry_known": field.odometry_known}


def ball_track_fields(field: FieldList, make: Make) -> dict[str, Any]:
    """Return every field of a BallTrack except its header."""
    return {
        **_motion_fields(field.ball, make),
        "odometry_known": field.odometry_known,
        "candidates": [position_message(each, make) for each in field.ball_candidates],
    }


def _motion_fields(tracked: TrackedRobot | TrackedBall | None, make: Make) -> dict[str, Any]:
    """Return the fields that RobotTrack and BallTrack have in common. None is an unknown ball."""
    velocity = tracked.velocity if tracked else None
    velocity_x, velocity_y = velocity or (math.nan, math.nan)
    covariance = tracked.velocity_covariance if tracked else (math.nan,) * 4
    return {
        "position": position_message(tracked.position if tracked else None, make),
        "velocity_known": velocity is not None,
        "velocity_x": velocity_x,
        "velocity_y": velocity_y,
        "velocity_covariance": np.array(covariance, np.float32),
        "unseen_time": tracked.unseen_time if tracked else math.nan,
    }


# Writing JSON


def field_json(field: FieldList) -> dict[str, Any]:
    """Return the value of the key `field` in a line of `--jsonl`."""
    robots = [
        {
            "track_id": robot.track_id,
            **_motion_json(robot),
            "jersey": decode(JERSEY_CODES, robot.attributes.jersey),
            "team": decode(TEAM_CODES, robot.attributes.team),
            "fallen": decode(POSTURE_CODES, robot.attributes.posture),
            "score": robot.score,
        }
        for robot in field.robots
    ]
    return {
        "stamp": field.stamp,
        "odometry_known": field.odometry_known,
        "robots": robots,
        "ball": _motion_json(field.ball) if field.ball else None,
        "ball_candidates": [position_json(each) for each in field.ball_candidates],
    }


def _motion_json(tracked: TrackedRobot | TrackedBall) -> dict[str, Any]:
    covariance = tracked.velocity_covariance
    return {
        **position_json(tracked.position),
        "velocity": tracked.velocity,
        "velocity_covariance": [covariance[:2], covariance[2:]] if tracked.velocity else None,
        "unseen_time": tracked.unseen_time,
    }


# Reading messages


def read_field(tracks: Any, ball: Any) -> FieldList:
    """Return the list that a RobotTrackArray and a BallTrack were made from.

    `ball` is None for a recording that has no such message.
    """
    robots = [
        TrackedRobot(
            track_id=each.track_id,
            **_read_motion(each),
            attributes=Attributes(each.jersey, each.team, each.posture),
            score=each.score,
        )
        for each in tracks.robots
        if each.position.known
    ]
    return FieldList(
        stamp=stamp_of(tracks),
        ground_frame=tracks.header.frame_id,
        odometry_known=tracks.odometry_known,
        robots=robots,
        ball=TrackedBall(**_read_motion(ball)) if ball and ball.position.known else None,
        ball_candidates=list(filter(None, map(read_position, ball.candidates if ball else ()))),
    )


def _read_motion(message: Any) -> dict[str, Any]:
    return {
        "position": read_position(message.position),
        "velocity": (message.velocity_x, message.velocity_y) if message.velocity_known else None,
        "velocity_covariance": tuple(message.velocity_covariance.tolist()),
        "unseen_time": message.unseen_time,
    }
