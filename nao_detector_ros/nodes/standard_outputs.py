"""Convert observations to the messages of `vision_msgs` and `soccer_vision_2d_msgs`.

Neither package has to be installed, so each function is given the package's `msg` module.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from nao_detector_ros.nodes.standard_markings import to_soccer_boundary, to_soccer_markings
from nao_detector_ros.observation import DetectedObject, Observation
from onboard_common.nodes.standard_messages import fill_bounding_box, make_detection

# The names of the constants of soccer_vision_attribute_msgs/Robot.
_TEAMS = {None: "TEAM_UNKNOWN", "own": "TEAM_OWN", "opponent": "TEAM_OPPONENT"}
_STATES = {None: "STATE_UNKNOWN", False: "STATE_STANDING", True: "STATE_FALLEN"}


def to_robot_detections(vision_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return the robots as a Detection2DArray, with their track ids."""
    return _detection_array(vision_msgs, header, observation.robots)


def to_object_detections(vision_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return the balls, the goal posts and the objects of taught classes as a Detection2DArray."""
    return _detection_array(vision_msgs, header, observation.non_robots)


def _detection_array(vision_msgs: Any, header: Any, objects: list[DetectedObject]) -> Any:
    detections = []
    for each in objects:
        detection = make_detection(vision_msgs, header, each.box, each.label, each.score)
        detection.id = str(each.track_id or "")
        detections.append(detection)
    return vision_msgs.Detection2DArray(header=header, detections=detections)


def to_soccer_robots(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return a RobotArray. Each robot's player number and facing are left unknown."""
    robots = []
    for each in observation.robots:
        robot = _with_box_and_score(soccer_msgs.Robot(), each)
        robot.attributes.team = getattr(robot.attributes, _TEAMS[each.team])
        robot.attributes.state = getattr(robot.attributes, _STATES[each.fallen])
        robots.append(robot)
    return soccer_msgs.RobotArray(header=header, robots=robots)


def to_soccer_balls(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return a BallArray."""
    balls = [_with_box_and_score(soccer_msgs.Ball(), each) for each in observation.balls or ()]
    for ball in balls:
        ball.center = ball.bb.center.position
    return soccer_msgs.BallArray(header=header, balls=balls)


def to_soccer_goal_posts(soccer_msgs: Any, header: Any, observation: Observation) -> Any:
    """Return a GoalpostArray."""
    found = observation.goal_posts or ()
    posts = [_with_box_and_score(soccer_msgs.Goalpost(), each) for each in found]
    return soccer_msgs.GoalpostArray(header=header, posts=posts)


def _with_box_and_score(message: Any, detected: DetectedObject) -> Any:
    fill_bounding_box(message.bb, detected.box)
    message.confidence.confidence = detected.score
    return message


class Output(NamedTuple):
    """One optional topic of the detector node."""

    topic: str
    message_name: str
    convert: Callable[[Any, Any, Observation], Any]


class OptionalPackage(NamedTuple):
    """A package of messages, the node's parameter that turns it on, and the topics that use it."""

    name: str
    parameter: str
    outputs: tuple[Output, ...]


OPTIONAL_PACKAGES = (
    OptionalPackage(
        "vision_msgs",
        "publish_vision_msgs",
        (
            Output("detections", "Detection2DArray", to_robot_detections),
            Output("object_detections", "Detection2DArray", to_object_detections),
        ),
    ),
    OptionalPackage(
        "soccer_vision_2d_msgs",
        "publish_soccer_msgs",
        (
            Output("robots_in_image", "RobotArray", to_soccer_robots),
            Output("balls_in_image", "BallArray", to_soccer_balls),
            Output("goal_posts_in_image", "GoalpostArray", to_soccer_goal_posts),
            Output("markings_in_image", "MarkingArray", to_soccer_markings),
            Output("field_boundary_in_image", "FieldBoundary", to_soccer_boundary),
        ),
    ),
)
