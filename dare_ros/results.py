"""Results as the fields of our messages, for the node and for a result bag."""

import math
from typing import Any

import numpy as np

from dare_ros.observer import Observation
from onboard_common.messages import or_nan


def action_fields(observation: Observation) -> dict[str, Any]:
    """A DiverAction, but for its header."""
    action, position = observation.action, observation.position
    box = action.hand.box if action.hand else (math.nan,) * 4
    sides = ("hand_x_min", "hand_y_min", "hand_x_max", "hand_y_max")
    return {
        "label": action.label,
        "score": float(action.score),
        "accepted": bool(action.accepted),
        "hand_known": action.hand is not None,
        **dict(zip(sides, map(float, box), strict=True)),
        "bearing_known": position.bearing is not None,
        "bearing": or_nan(position.bearing),
        "elevation": or_nan(position.elevation),
        "range_known": position.range is not None,
        "range": or_nan(position.range),
        "labels": list(action.probabilities),
        "probabilities": np.array(list(action.probabilities.values()), np.float32),
    }
