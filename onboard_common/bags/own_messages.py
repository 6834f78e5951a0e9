"""This package's messages without ROS."""

import math
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from onboard_common.errors import InputError

PACKAGE = "onboard_vision"


def _definitions() -> Path:
    """`msg/` in a checkout; pip and colcon both install it below their prefix."""
    above = Path(__file__).resolve().parents
    for folder in (above[2] / "msg", *(each / "share" / PACKAGE / "msg" for each in above)):
        if (folder / "RobotBox.msg").is_file():
            return folder
    raise InputError(f"the message definitions are missing: install {PACKAGE} again")


@cache
def own_types() -> Typestore:
    """The standard types and ours."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in _definitions().glob("*.msg"):
        store.register(get_types_from_msg(path.read_text("utf-8"), f"{PACKAGE}/msg/{path.stem}"))
    return store


def make_message(name: str, **fields: Any) -> Any:
    return own_types().types[f"{PACKAGE}/msg/{name}"](**fields)


def or_nan(value: float | None) -> float:
    """An unknown number, as our messages write it."""
    return math.nan if value is None else float(value)
