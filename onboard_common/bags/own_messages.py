"""This package's messages without ROS."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from onboard_common.errors import InputError

PACKAGE = "onboard_vision"
# A field's line with a default value: its type, its name, and the value up to any comment.
_DEFAULT = re.compile(r"""^\s*[\w/]\S*[ \t]+(\w+)[ \t]+((?:"[^"]*"|'[^']*'|[^#=\n])+)""", re.M)
_PLAIN_TYPES = {"bool": bool, "string": str, "float32": float, "float64": float}


@cache
def _definitions() -> dict[str, str]:
    """Each type's .msg text: in `msg/` of a checkout, or below pip's or colcon's prefix."""
    above = Path(__file__).resolve().parents
    for folder in (above[2] / "msg", *(each / "share" / PACKAGE / "msg" for each in above)):
        if (folder / "RobotBox.msg").is_file():
            files = folder.glob("*.msg")
            return {f"{PACKAGE}/msg/{path.stem}": path.read_text("utf-8") for path in files}
    raise InputError(f"the message definitions are missing: install {PACKAGE} again")


@cache
def own_types() -> Typestore:
    """The standard types and ours."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in _definitions().items():
        store.register(get_types_from_msg(text, name))
    return store


@cache
def _declared_defaults(type_name: str) -> dict[str, Any]:
    if type_name == "geometry_msgs/msg/Quaternion":  # the one standard type that declares any
        return {"w": 1}
    found = _DEFAULT.findall(_definitions().get(type_name, ""))
    return {name: yaml.safe_load(value) for name, value in found if value.strip()}


def _default(field_type: Any, declared: Any = None) -> Any:
    """`field_type` is as rosbags describes it."""
    kind, detail = field_type
    if kind == Nodetype.NAME:
        return fill_message(detail, {})
    if kind == Nodetype.BASE:
        plain = _PLAIN_TYPES.get(detail[0], int)
        return plain() if declared is None else plain(declared)
    item, length = detail
    values = declared or [None] * (length if kind == Nodetype.ARRAY else 0)
    return _as_array(item, [_default(item, value) for value in values])


def _as_array(item: Any, items: list[Any]) -> Any:
    """rosbags wants numbers in an array, and all else in a list."""
    if item[0] == Nodetype.NAME or item[1][0] == "string":
        return items
    return np.array(items, {"byte": "int8", "char": "uint8"}.get(item[1][0], item[1][0]))


def fill_message(type_name: str, fields: dict[str, Any]) -> Any:
    """A message whose other fields have their default values, as in rclpy."""
    store, declared = own_types(), _declared_defaults(type_name)
    filled = dict(fields)
    for name, field_type in store.fielddefs[type_name][1]:
        if name not in fields:
            filled[name] = _default(field_type, declared.get(name))
        elif isinstance(fields[name], list):
            filled[name] = _as_array(field_type[1][0], fields[name])
    return store.types[type_name](**filled)


def make_message(name: str, /, **fields: Any) -> Any:
    """`name` is one of this package's, such as `RobotBox`, or a full one."""
    return fill_message(name if "/" in name else f"{PACKAGE}/msg/{name}", fields)
