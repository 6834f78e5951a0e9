"""Create messages without ROS, for writing to bags.

The types come from our .msg files and from the rosbags library. Unlike rclpy, that library requires
a value for every field, so this module supplies the defaults.
"""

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
# Matches a .msg line such as `float32 range -1  # metres`, and captures the name and the default.
_DEFAULT = re.compile(r"""^\s*[\w/]\S*[ \t]+(\w+)[ \t]+((?:"[^"]*"|'[^']*'|[^#=\n])+)""", re.M)
_PLAIN_TYPES = {"bool": bool, "string": str, "float32": float, "float64": float}
_NUMPY_TYPES = {"byte": "int8", "char": "uint8"}  # ROS's other numbers have NumPy's names


@cache
def _definitions() -> dict[str, str]:
    """Return the .msg text of each of our types, from a checkout or a pip or colcon install."""
    above = Path(__file__).resolve().parents
    for folder in (above[2] / "msg", *(each / "share" / PACKAGE / "msg" for each in above)):
        if (folder / "RobotBox.msg").is_file():
            files = folder.glob("*.msg")
            return {f"{PACKAGE}/msg/{path.stem}": path.read_text("utf-8") for path in files}
    raise InputError(f"the message definitions are missing: install {PACKAGE} again")


@cache
def own_types() -> Typestore:
    """Return the definitions of the standard messages and of ours."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in _definitions().items():
        store.register(get_types_from_msg(text, name))
    return store


@cache
def _declared_defaults(type_name: str) -> dict[str, Any]:
    """Return the default values that a type's .msg file states, by field name."""
    if type_name == "geometry_msgs/msg/Quaternion":  # the one standard type that declares any
        return {"w": 1}
    found = _DEFAULT.findall(_definitions().get(type_name, ""))
    return {name: yaml.safe_load(value) for name, value in found if value.strip()}


def _default(field_type: Any, declared: Any = None) -> Any:
    """Return a field's default: the `declared` one, or else zero or empty.

    `field_type` is rosbags' description of a nested message, a plain value or an array.
    """
    kind, detail = field_type
    if kind == Nodetype.NAME:
        return fill_message(detail, {})
    if kind == Nodetype.BASE:
        plain = _PLAIN_TYPES.get(detail[0], int)
        return plain() if declared is None else plain(declared)
    item, length = detail
    values = declared or [None] * (length if kind == Nodetype.ARRAY else 0)
    return _as_array(item, [_default(item, value) for value in values])


def _as_array(item_type: Any, items: list[Any]) -> Any:
    """Return the items as rosbags wants them: numbers in a NumPy array, and others in a list."""
    kind, detail = item_type
    if kind == Nodetype.NAME or detail[0] == "string":
        return items
    return np.array(items, _NUMPY_TYPES.get(detail[0], detail[0]))


def fill_message(type_name: str, fields: dict[str, Any]) -> Any:
    """Create a message from these fields. The others get the defaults that rclpy would give."""
    store, declared = own_types(), _declared_defaults(type_name)
    filled = dict(fields)
    for name, field_type in store.fielddefs[type_name][1]:
        if name not in fields:
            filled[name] = _default(field_type, declared.get(name))
        elif isinstance(fields[name], list):
            filled[name] = _as_array(field_type[1][0], fields[name])
    return store.types[type_name](**filled)


def make_message(name: str, /, **fields: Any) -> Any:
    """Create a message by a full name such as `std_msgs/msg/Header`, or ours such as `Diver`."""
    return fill_message(name if "/" in name else f"{PACKAGE}/msg/{name}", fields)
