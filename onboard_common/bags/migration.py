"""Bring our messages from earlier releases up to today's definitions.

Fields are only ever appended, so an old message is today's with fewer fields in some types.
"""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from onboard_common.bags.formats.records import Topic
from onboard_common.bags.own_messages import PACKAGE, fill_message, own_types
from onboard_common.errors import BadFrameError

# How many fields each message had in each release, newest first, for bags that hold no
# definitions. A release that appends fields adds its line.
RELEASES = {
    "0.1.0+rigs": {"ObjectBox": 6, "RobotBoxArray": 8},
    "0.1.0+tracks": {"DiverArray": 3, "DiverStatus": 7, "ObjectBox": 6, "RobotBoxArray": 8},
    "0.1.0": {
        "DiverAction": 14,
        "DiverCommand": 4,
        "DiverOrder": 3,
        "DiverStatus": 6,
        "RobotBox": 8,
        "RobotBoxArray": 2,
    },
}


def _constant_name(message: Any, value: int) -> str:
    constants = own_types().fielddefs[message.__msgtype__][0]
    return next((name.lower() for name, _, each in constants if each == value), "")


# Appended fields that follow from the older ones. All others get their defaults.
_DERIVED: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("DiverOrder", "name"): lambda order: _constant_name(order, order.action),
}


def _short_name(type_name: str) -> str:
    return type_name.removeprefix(f"{PACKAGE}/msg/")


def is_own(topic: Topic) -> bool:
    return topic.type_name.startswith(f"{PACKAGE}/") and topic.type_name in own_types().types


def _types_with(field_counts: Mapping[str, int]) -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(
        {
            name: (constants, fields[: field_counts.get(_short_name(name))])
            for name, (constants, fields) in own_types().fielddefs.items()
            if name.startswith(f"{PACKAGE}/")
        }
    )
    return store


@cache
def _layouts(type_name: str, definition: str) -> list[Typestore]:
    """The types that a topic may have been written with. Longer layouts come first."""
    with suppress(TypesysError):
        if definition:
            written = get_types_from_msg(definition, type_name).items()
            return [_types_with({_short_name(name): len(fields) for name, (_, fields) in written})]
    return [own_types(), *map(_types_with, RELEASES.values())]


def _filled(value: Any) -> Any:
    if isinstance(value, list):
        return [_filled(each) for each in value]
    type_name = getattr(value, "__msgtype__", "")
    if not type_name.startswith(f"{PACKAGE}/"):
        return value
    names = {field.name for field in dataclasses.fields(value)}
    fields = {}
    for name, _ in own_types().fielddefs[type_name][1]:
        if name in names:
            fields[name] = _filled(getattr(value, name))
        elif derive := _DERIVED.get((_short_name(type_name), name)):
            fields[name] = derive(value)
    return fill_message(type_name, fields)


def migrate(topic: Topic, data: bytes) -> bytes:
    """The serialised message as today's definition has it. Others' messages are left alone."""
    if not is_own(topic):
        return data
    for types in _layouts(topic.type_name, topic.definition):
        with suppress(SerdeError, IndexError):  # a layout fits if it takes up the whole message
            message = types.deserialize_cdr(data, topic.type_name)
            return bytes(own_types().serialize_cdr(_filled(message), topic.type_name))
    raise BadFrameError(f"a {topic.type_name} is damaged, or was written by a newer release")
