"""Observations as vision_msgs and as ros-sports' soccer messages."""

from typing import Any

from nao_detector_ros.detection.classes import CLASS_NAMES
from nao_detector_ros.observation import Observation, Sighting
from onboard_common.nodes.standard_messages import fill_bounding_box, make_detection

_TEAMS = {None: "TEAM_UNKNOWN", "own": "TEAM_OWN", "opponent": "TEAM_OPPONENT"}
_STATES = {None: "STATE_UNKNOWN", False: "STATE_STANDING", True: "STATE_FALLEN"}


def _detections(vision_msgs: Any, header: Any, sightings: list[Sighting]) -> Any:
    detections = []
    for each in sightings:
        label = CLASS_NAMES[each.class_id]
        detection = make_detection(vision_msgs, header, each.box, label, each.score)
        detection.id = str(each.track_id or "")
        detections.append(detection)
    return vision_msgs.Detection2DArray(header=header, detections=detections)


def to_robot_detections(vision_msgs: Any, header: Any, observation: Observation) -> Any:
    return _detections(vision_msgs, header, observation.robots)


def to_object_detections(vision_msgs: Any, header: Any, observation: Observation) -> Any:
    return _detections(vision_msgs, header, observation.sightings[len(observation.robots) :])


def _filled(message: Any, sighting: Sighting) -> Any:
    fill_bounding_box(message.bb, sighting.box)
    message.confidence.confidence = sighting.score
    return message


def to_soccer_robots(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    """Number and facing keep their default, which is unknown."""
    robots = []
    for each in observation.robots:
        robots.append(_filled(soccer_msgs.Robot(), each))
        attributes = robots[-1].attributes
        attributes.team = getattr(attributes, _TEAMS[each.team])
        attributes.state = getattr(attributes, _STATES[each.fallen])
    return soccer_msgs.RobotArray(header=header, robots=robots)


def to_soccer_balls(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    balls = [_filled(soccer_msgs.Ball(), each) for each in observation.balls or ()]
    for ball in balls:
        ball.center = ball.bb.center.position
    return soccer_msgs.BallArray(header=header, balls=balls)


def to_soccer_goal_posts(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    posts = [_filled(soccer_msgs.Goalpost(), each) for each in observation.goal_posts or ()]
    return soccer_msgs.GoalpostArray(header=header, posts=posts)


# A parameter, the package that it needs, and each output's topic, message type and mapping.
OUTPUTS = (
    (
        "publish_vision_msgs",
        "vision_msgs",
        (
            ("detections", "Detection2DArray", to_robot_detections),
            ("object_detections", "Detection2DArray", to_object_detections),
        ),
    ),
    (
        "publish_soccer_msgs",
        "soccer_vision_2d_msgs",
        (
            ("robots_in_image", "RobotArray", to_soccer_robots),
            ("balls_in_image", "BallArray", to_soccer_balls),
            ("goal_posts_in_image", "GoalpostArray", to_soccer_goal_posts),
        ),
    ),
)
