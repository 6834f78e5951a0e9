"""Fill messages of optional packages such as vision_msgs, which a robot may not have."""

import importlib
from collections.abc import Sequence
from typing import Any

from onboard_common.errors import InputError


def require_messages(package: str, parameter: str) -> Any:
    """Import the package's `msg` module, or raise an InputError that blames `parameter`."""
    try:
        return importlib.import_module(f"{package}.msg")
    except ModuleNotFoundError:
        raise InputError(
            f"{parameter} needs the package {package}: install "
            f"ros-$ROS_DISTRO-{package.replace('_', '-')}, or build it in this workspace"
        ) from None


def fill_bounding_box(target: Any, box: Sequence[float]) -> None:
    """Fill a vision_msgs/BoundingBox2D from (x_min, y_min, x_max, y_max) in pixels."""
    x_min, y_min, x_max, y_max = map(float, box)
    target.center.position.x, target.center.position.y = (x_min + x_max) / 2, (y_min + y_max) / 2
    target.size_x, target.size_y = x_max - x_min, y_max - y_min


def make_detection(
    vision_msgs: Any, header: Any, box: Sequence[float], label: str, score: float
) -> Any:
    """Return a Detection2D with one hypothesis. `vision_msgs` is from `require_messages`."""
    hypothesis = vision_msgs.ObjectHypothesis(class_id=label, score=float(score))
    detection = vision_msgs.Detection2D(
        header=header, results=[vision_msgs.ObjectHypothesisWithPose(hypothesis=hypothesis)]
    )
    fill_bounding_box(detection.bbox, box)
    return detection
