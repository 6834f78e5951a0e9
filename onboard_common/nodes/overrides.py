"""Check the parameter values that a node was started with.

ROS calls these values overrides. They come from `-p` arguments, parameter files and launch files.
ROS silently ignores an override with a misspelt name, so the node would run on its default.
"""

import difflib
import sys
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from rclpy.node import Node

from onboard_common.errors import InputError

# A launch argument should win over every parameter file, but only if the user gave it. ROS cannot
# express that. So our launch files pass the argument NAME as the string parameter `launch.NAME`,
# which is empty if it was not given.
LAUNCH_PREFIX = "launch."

# How similar an unknown name must be to a known one, as difflib's ratio from 0 to 1.
SIMILARITY_TO_SUGGEST = 0.6
SIMILARITY_OF_A_TYPO = 0.8


def launch_arguments(node: Node) -> dict[str, Any]:
    """Return the launch arguments that the user gave, by the name of their parameter."""
    return {
        name.removeprefix(LAUNCH_PREFIX): value
        for name, value in _overrides(node).items()
        if name.startswith(LAUNCH_PREFIX)
    }


def refuse_unknown(node: Node, known: Collection[str]) -> None:
    """Raise InputError if an override names neither one of `known` nor a parameter of ROS itself.

    A section for every node, such as `/**`, may hold parameters of other nodes. There, only a
    likely misspelling is an error, and any other unknown name gets a warning.
    """
    for given in _overrides(node):
        name = given.removeprefix(LAUNCH_PREFIX)
        if name in known or _belongs_to_ros(node, name):
            continue
        is_for_every_node = name.partition(".")[0] in set(_names_for_every_node(sys.argv))
        similarity = SIMILARITY_OF_A_TYPO if is_for_every_node else SIMILARITY_TO_SUGGEST
        text = f"{node.get_name()} has no parameter {name}"
        if similar := difflib.get_close_matches(name.lower(), known, 1, similarity):
            raise InputError(f"{text}; did you mean {similar[0]}?")
        if not is_for_every_node:
            raise InputError(f"{text}; it has {', '.join(sorted(known))}")
        node.get_logger().warning(f"{text}; taking it for another node's")


def _overrides(node: Node) -> dict[str, Any]:
    """Return every override's value by its name, without the launch arguments that are empty."""
    given = node._parameter_overrides.items()  # rclpy has no public way to list them
    return {
        name: parameter.value
        for name, parameter in given
        if not (name.startswith(LAUNCH_PREFIX) and parameter.value in ("", None))
    }


def _belongs_to_ros(node: Node, name: str) -> bool:
    return (
        node.has_parameter(name)
        or name.startswith("qos_overrides.")
        or name == "start_type_description_service"  # Humble does not declare it
    )


def _names_for_every_node(arguments: list[str]) -> Iterator[str]:
    """Yield the parameter names that the user's parameter files list in wildcard sections."""
    for flag, file in pairwise(arguments):
        # `ros2 launch` also puts one node's own <param> tags under `/**`, in a file of this name.
        if flag == "--params-file" and not Path(file).name.startswith("launch_params_"):
            yield from _wildcard_names(yaml.load(Path(file).read_bytes(), yaml.BaseLoader))


def _wildcard_names(section: Any, node_pattern: str = "") -> Iterator[str]:
    """Walk a parameter file, and yield the names under any node pattern that ends in `*`."""
    if not isinstance(section, dict):
        return
    for key, inner in section.items():
        if key != "ros__parameters":
            yield from _wildcard_names(inner, key)
        elif node_pattern.endswith("*"):
            yield from (name.partition(".")[0] for name in inner)
