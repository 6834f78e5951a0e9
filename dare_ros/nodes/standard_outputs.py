"""Actions as vision_msgs. These have no `accepted`, so a guess that is not is left out."""

from typing import Any

from dare_ros.signs.action import Action
from onboard_common.nodes.standard_messages import make_detection


def to_classification(vision_msgs: Any, header: Any, action: Action) -> Any:
    guess = vision_msgs.ObjectHypothesis(class_id=action.label, score=float(action.score))
    return vision_msgs.Classification(header=header, results=[guess] if action.accepted else [])


def to_detections(vision_msgs: Any, header: Any, action: Action) -> Any:
    message = vision_msgs.Detection2DArray(header=header)
    if action.accepted and action.hand:
        message.detections = [
            make_detection(vision_msgs, header, action.hand.box, action.label, action.score)
        ]
    return message
