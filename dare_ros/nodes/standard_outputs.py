"""Convert an observation to vision_msgs, for programs that do not know our messages.

Those messages have no field for `accepted`, so an action that was not accepted is left out. Each
function takes the imported module `vision_msgs.msg`, because that package is optional.
"""

from typing import Any

from dare_ros.observer import DiverObservation
from onboard_common.geometry.pose import in_camera_frame
from onboard_common.nodes.standard_messages import make_detection


def to_classification(vision_msgs: Any, header: Any, seen: DiverObservation) -> Any:
    """Return a Classification that holds the accepted action, or nothing."""
    action = seen.action
    guess = vision_msgs.ObjectHypothesis(class_id=action.label, score=float(action.score))
    return vision_msgs.Classification(header=header, results=[guess] if action.accepted else [])


def to_hand_detections(vision_msgs: Any, header: Any, seen: DiverObservation) -> Any:
    """Return a Detection2DArray that holds the signing hand with its sign, or nothing."""
    action = seen.action
    message = vision_msgs.Detection2DArray(header=header)
    if action.accepted and action.hand:
        message.detections = [
            make_detection(vision_msgs, header, action.hand.box, action.label, action.score)
        ]
    return message


def to_diver_detections(vision_msgs: Any, header: Any, seen: DiverObservation) -> Any:
    """Return a Detection2DArray of the divers, with their track ids and any known positions."""
    message = vision_msgs.Detection2DArray(header=header)
    for diver in seen.divers or ():
        detection = make_detection(vision_msgs, header, diver.box, "diver", diver.score)
        detection.id = str(diver.track_id)
        if diver.position.point:
            point = detection.results[0].pose.pose.position
            point.x, point.y, point.z = in_camera_frame(header.frame_id, diver.position.point)
        message.detections.append(detection)
    return message
