"""Convert observations and reports to the fields of our messages.

The nodes and `dare classify --results` both use these functions, so they give the same messages.
Each passes its own `make`, the function that creates a nested message.
"""

import math
from typing import TYPE_CHECKING, Any

from dare_ros.caddian.grammar import Order
from dare_ros.caddian.reports import Command, Report, Sign, Status
from onboard_common.messages import Make, or_nan

if TYPE_CHECKING:  # importing these would make caddian_node load ONNX Runtime
    from dare_ros.divers.findings import Position
    from dare_ros.observer import DiverObservation


# The constants of the DiverOrder message.
ACTION_CODES = {
    "up": 1,
    "down": 2,
    "backwards": 3,
    "mosaic": 4,
    "photo": 5,
    "carry": 6,
    "boat": 7,
    "here": 8,
    "stop": 9,
}
CUSTOM_ACTION = 10  # any other order that a language file defines
LAST_STAMP = 2**31 * 10**9 - 1  # nanoseconds; the latest time that a Time message can hold


def _position_fields(position: "Position") -> dict[str, Any]:
    return {
        "bearing_known": position.bearing is not None,
        "bearing": or_nan(position.bearing),
        "elevation": or_nan(position.elevation),
        "range_known": position.range is not None,
        "range": or_nan(position.range),
    }


def track_fields(observation: "DiverObservation", make: Make) -> dict[str, Any]:
    """Return the fields of a DiverArray, except its header."""
    divers = [
        make(
            "Diver",
            track_id=diver.track_id or 0,
            **dict(zip(("x_min", "y_min", "x_max", "y_max"), diver.box, strict=True)),
            score=diver.score,
            **_position_fields(diver.position),
            range_estimated=diver.position.is_estimate,
            **dict(zip("xyz", diver.position.point or (math.nan,) * 3, strict=True)),
            signing=observation.is_signing(diver),
        )
        for diver in observation.divers or ()
    ]
    return {
        "divers_known": observation.divers is not None,
        "divers": divers,
        "nearest_range_known": observation.nearest_range is not None,
        "nearest_range": or_nan(observation.nearest_range),
    }


def action_fields(observation: "DiverObservation", make: Make) -> dict[str, Any]:
    """Return the fields of a DiverAction, except its header."""
    action = observation.action
    box = action.hand.box if action.hand else (math.nan,) * 4
    sides = ("hand_x_min", "hand_y_min", "hand_x_max", "hand_y_max")
    return {
        "label": action.label,
        "score": float(action.score),
        "accepted": bool(action.accepted),
        "hand_known": action.hand is not None,
        **dict(zip(sides, map(float, box), strict=True)),
        **_position_fields(observation.position),
        "labels": list(action.probabilities),
        "probabilities": list(action.probabilities.values()),
        "diver_id": action.diver_id or 0,
        "divers": [
            make("DiverGuess", diver_id=diver_id, **guess._asdict())
            for diver_id, guess in action.guesses()
        ],
    }


def report_message(report: Report, make: Make) -> tuple[str, str, dict[str, Any]]:
    """Return a report's topic, its message type's name, and its fields except the header."""
    if isinstance(report, Command):
        orders = [_order(order, make) for order in report.orders]
        return "diver/command", "DiverCommand", vars(report) | {"orders": orders}
    if isinstance(report, Sign):
        return "diver/sign", "DiverSign", vars(report) | {"start": _time(report.start, make)}
    return "diver/status", "DiverStatus", _status_fields(report, make)


def _status_fields(status: Status, make: Make) -> dict[str, Any]:
    fields: dict[str, Any] = vars(status) | {"signs": [*status.signs]}
    for name in ("state", "refusal", "cause"):
        fields[name] = int(fields[name])
    for name in ("signing", "fault"):
        start, end = fields.pop(name)
        fields[f"{name}_start"], fields[f"{name}_end"] = _time(start, make), _time(end, make)
    return fields


def _time(stamp: int, make: Make) -> Any:
    """Convert nanoseconds to a Time message, clamped to what it can hold."""
    seconds, nanoseconds = divmod(min(max(stamp, 0), LAST_STAMP), 10**9)
    return make("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)


def _order(order: Order, make: Make) -> Any:
    code = ACTION_CODES.get(order.action.lower(), CUSTOM_ACTION)
    numbers = list(order.numbers)
    return make("DiverOrder", action=code, numbers=numbers, here=order.here, name=order.action)
