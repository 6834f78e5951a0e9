"""The line that `dare classify` prints for one frame, as text or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from dare_ros.caddian.reports import Command, Report
from dare_ros.divers.findings import Position
from dare_ros.observer import DiverObservation
from dare_ros.stereo.sources import Pair
from onboard_common.progress import printable


def text_line(pair: Pair, seen: DiverObservation) -> str:
    """Name the frame, the action and the range of the signing hand."""
    line = printable(f"{pair[0].name}: {seen.action}")
    return f"{line} at {seen.position.range:.2f} m" if seen.position.range else line


def json_line(pair: Pair, seen: DiverObservation, reports: Sequence[Report], ms: float) -> str:
    """Give all that was seen in the frame, any command that it completed, and the time taken."""
    left, right = pair
    action = asdict(seen.action)
    del action["by_diver"], action["ownerless"]
    commands = [each for each in reports if isinstance(each, Command)]
    divers = [
        {
            "box": diver.box,
            "score": diver.score,
            "track_id": diver.track_id,
            **_position_fields(diver.position),
            "range_estimated": diver.position.is_estimate,
            "signing": seen.is_signing(diver),
        }
        for diver in seen.divers or ()
    ]
    return json.dumps(
        {
            "left": left.name,
            "right": right.name if right else None,
            "stamp": left.stamp,
            **action,
            **_position_fields(seen.position),
            "divers": divers,
            "hands": [{"box": box, "score": score} for box, score in seen.hands],
            "nearest_range": seen.nearest_range,
            "command": asdict(commands[-1]) if commands else None,
            "ms": round(ms, 3),
        }
    )


def _position_fields(position: Position) -> dict[str, float | None]:
    return {"bearing": position.bearing, "elevation": position.elevation, "range": position.range}
