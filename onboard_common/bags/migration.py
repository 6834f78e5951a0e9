"""Convert our messages from earlier releases to today's definitions.

Fields are only ever appended. So an old layout is today's layout with the last fields of some types
left off, and the number of fields in each type describes it fully. To migrate a message, we read it
with its old layout and give the missing fields their defaults.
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

# How many fields each message had in each release, newest first. A message that is not listed was
# as it is today. This table is needed for bags that hold no definitions, such as Humble's. When you
# append a field, add the message's old count to a new first entry and to every entry that lacks it.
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
    """Return the lower-case name of the message's constant that has this value."""
    constants = own_types().fielddefs[message.__msgtype__][0]
    return next((name.lower() for name, _, each in constants if each == value), "")


# Appended fields whose value can be computed from the older fields, by type and field name.
_DERIVED: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("DiverOrder", "name"): lambda order: _constant_name(order, order.action),
}


def _short_name(type_name: str) -> str:
    return type_name.removeprefix(f"{PACKAGE}/msg/")


def is_own(topic: Topic) -> bool:
    """Return whether the topic carries one of this package's message types."""
    return topic.type_name.startswith(f"{PACKAGE}/") and topic.type_name in own_types().types


def _layout_with(field_counts: Mapping[str, int]) -> Typestore:
    """Return today's types, with the named ones cut to their first so many fields."""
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
def _possible_layouts(type_name: str, definition: str) -> list[Typestore]:
    """Return the layout that a topic's definition states, or else all layouts, newest first."""
    with suppress(TypesysError):
        if definition:
            written = get_types_from_msg(definition, type_name).items()
            return [_layout_with({_short_name(name): len(fields) for name, (_, fields) in written})]
    return [own_types(), *map(_layout_with, RELEASES.values())]


def _with_new_fields(value: Any) -> Any:
    """Return an old message as today's, also within lists and nested messages."""
    if isinstance(value, list):
        return [_with_new_fields(each) for each in value]
    type_name = getattr(value, "__msgtype__", "")
    if not type_name.startswith(f"{PACKAGE}/"):
        return value
    names = {field.name for field in dataclasses.fields(value)}
    fields = {}
    for name, _ in own_types().fielddefs[type_name][1]:
        if name in names:
            fields[name] = _with_new_fields(getattr(value, name))
        elif derive := _DERIVED.get((_short_name(type_name), name)):
            fields[name] = derive(value)
    return fill_message(type_name, fields)


def migrate(topic: Topic, data: bytes) -> bytes:
    """Return a serialised message in today's layout. Messages of other packages are unchanged.

    Raises BadFrameError if no known layout fits.
    """
    if not is_own(topic):
        return data
    for types in _possible_layouts(topic.type_name, topic.definition):
        # Deserialising fails unless the layout takes up exactly the whole message.
        with suppress(SerdeError, IndexError):
            message = types.deserialize_cdr(data, topic.type_name)
            return bytes(own_types().serialize_cdr(_with_new_fields(message), topic.type_name))
    raise BadFrameError(f"a {topic.type_name} is damaged, or was written by a newer release")
