"""Robots as vision_msgs and as ros-sports' soccer messages."""

from typing import Any

from nao_detector_ros.tracking import Sighting
from onboard_common.nodes.standard_messages import fill_bounding_box, make_detection


def to_detections(vision_msgs: Any, header: Any, sightings: list[Sighting]) -> Any:
    detections = []
    for each in sightings:
        detection = make_detection(vision_msgs, header, each.robot.box, "robot", each.robot.score)
        detection.id = str(each.track_id or "")
        detections.append(detection)
    return vision_msgs.Detection2DArray(header=header, detections=detections)


def to_soccer_robots(soccer_msgs: Any, header: Any, sightings: list[Sighting]) -> Any:
    """Team, number, state and facing keep their default, which is unknown."""
    robots = []
    for each in sightings:
        robot = soccer_msgs.Robot()
        fill_bounding_box(robot.bb, each.robot.box)
        robot.confidence.confidence = each.robot.score
        robots.append(robot)
    return soccer_msgs.RobotArray(header=header, robots=robots)
