"""Convert markings to the fields of RobotBoxArray and to JSON, and read the message back."""

import math
from typing import Any

import numpy as np

from nao_detector_ros.markings.found import MARK_KINDS, Mark, Markings, Polyline
from onboard_common.arrays import Array
from onboard_common.messages import Make

KIND_CODES = {kind: code for code, kind in enumerate(MARK_KINDS, 1)}  # as in FieldMark.msg
PIXEL_DECIMALS = 1
METRE_DECIMALS = 3


def marking_fields(markings: Markings | None, make: Make) -> dict[str, Any]:
    """Return the fields of a RobotBoxArray that hold the markings. Others keep their defaults."""
    if markings is None:
        return {}
    boundary = markings.boundary
    return {
        "markings_known": True,
        "lines": [_line_message(each, make) for each in markings.lines],
        "field_boundary": _line_message(boundary, make) if boundary else make("FieldLine"),
        "crossings": [_mark_message(each, make) for each in markings.crossings],
        "penalty_marks": [_mark_message(each, make) for each in markings.penalty_marks],
    }


def _line_message(line: Polyline, make: Make) -> Any:
    ground = [] if line.ground is None else line.ground.ravel().tolist()
    return make("FieldLine", points=line.points.ravel().tolist(), ground=ground, score=line.score)


def _mark_message(mark: Mark, make: Make) -> Any:
    ground_x, ground_y = mark.ground or (math.nan, math.nan)
    return make(
        "FieldMark",
        kind=KIND_CODES[mark.kind],
        x=mark.point[0],
        y=mark.point[1],
        score=mark.score,
        ground_known=mark.ground is not None,
        ground_x=ground_x,
        ground_y=ground_y,
    )


def markings_json(markings: Markings | None) -> dict[str, Any]:
    """Return the markings' keys in a line of `--jsonl`. They are null if none were looked for."""
    if markings is None:
        keys = ("lines", "field_boundary", "field_boundary_ground", "crossings", "penalty_marks")
        return dict.fromkeys(keys)
    boundary = markings.boundary
    return {
        "lines": [
            {"points": _pixels(each.points), "ground": _metres(each.ground), "score": each.score}
            for each in markings.lines
        ],
        "field_boundary": _pixels(boundary.points) if boundary else [],
        "field_boundary_ground": _metres(boundary.ground) if boundary else None,
        "crossings": [{"kind": each.kind, **_mark_json(each)} for each in markings.crossings],
        "penalty_marks": [_mark_json(each) for each in markings.penalty_marks],
    }


def _mark_json(mark: Mark) -> dict[str, Any]:
    return {"point": mark.point, "ground": mark.ground, "score": mark.score}


def _pixels(points: Array) -> Any:
    return points.round(PIXEL_DECIMALS).tolist()


def _metres(points: Array | None) -> Any:
    return None if points is None else known_points(points).round(METRE_DECIMALS).tolist()


def known_points(points: Array) -> Array:
    """Return those of the points (N, 2) that are not NaN."""
    return np.asarray(points[np.isfinite(points).all(1)])


def read_markings(message: Any) -> Markings | None:
    """Return the markings of a RobotBoxArray, or None if they were not looked for."""
    if not message.markings_known:
        return None
    boundary = _read_line(message.field_boundary)
    return Markings(
        [_read_line(each) for each in message.lines],
        boundary if len(boundary.points) else None,
        _read_marks(message.crossings),
        _read_marks(message.penalty_marks),
    )


def _read_line(message: Any) -> Polyline:
    points, ground = (
        np.array(each[: len(each) // 2 * 2], float).reshape(-1, 2)
        for each in (message.points, message.ground)
    )
    return Polyline(points, message.score, ground if len(ground) else None)


def _read_marks(messages: Any) -> list[Mark]:
    """Return the marks whose kind this release knows."""
    return [
        Mark(
            MARK_KINDS[each.kind - 1],
            (each.x, each.y),
            each.score,
            (each.ground_x, each.ground_y) if each.ground_known else None,
        )
        for each in messages
        if each.kind in KIND_CODES.values()
    ]
