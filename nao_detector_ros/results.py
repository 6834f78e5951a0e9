"""Results as the fields of our messages, for the node and for a result bag."""

from typing import Any

from nao_detector_ros.tracking import Sighting
from onboard_common.messages import or_nan

UNKNOWN_TRACK = 0


def box_fields(sighting: Sighting) -> dict[str, Any]:
    """A RobotBox."""
    return {
        **dict(zip(("x_min", "y_min", "x_max", "y_max"), sighting.robot.box, strict=True)),
        "score": sighting.robot.score,
        "track_id": sighting.track_id or UNKNOWN_TRACK,
        "bearing_known": sighting.bearing is not None,
        "bearing": or_nan(sighting.bearing),
    }
