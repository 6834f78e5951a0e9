"""The parameter values that a node was started with, from arguments, files and launch files."""

import difflib
import sys
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from rclpy.node import Node

from onboard_common.errors import InputError

# A launch file passes its argument NAME as the string `launch.NAME`, empty if it was not given.
# ROS itself has no way to say "only if given, and then over any section of any file".
LAUNCH_PREFIX = "launch."
MISSPELT = 0.8  # difflib's ratio


def _overrides(node: Node) -> dict[str, Any]:
    given = node._parameter_overrides.items()  # rclpy has no public way to list them
    return {
        name: each.value
        for name, each in given
        if not (name.startswith(LAUNCH_PREFIX) and each.value in ("", None))
    }


def launch_arguments(node: Node) -> dict[str, Any]:
    """The arguments that were given, by the parameter's name."""
    return {
        name.removeprefix(LAUNCH_PREFIX): value
        for name, value in _overrides(node).items()
        if name.startswith(LAUNCH_PREFIX)
    }


def refuse_unknown(node: Node, known: Collection[str]) -> None:
    """Raises InputError for a parameter that is not among `known` or ROS's own.

    What a file gives to every node, as under `/**`, may be meant for another. So there only a
    likely misspelling is an error, and other names get a warning.
    """
    for given in _overrides(node):
        name = given.removeprefix(LAUNCH_PREFIX)
        if name in known or node.has_parameter(name) or name.startswith("qos_overrides."):
            continue
        if name == "start_type_description_service":  # which Humble does not declare
            continue
        is_shared = name.partition(".")[0] in set(_shared_names(sys.argv))
        close = difflib.get_close_matches(name.lower(), known, 1, MISSPELT if is_shared else 0.6)
        text = f"{node.get_name()} has no parameter {name}"
        if close:
            raise InputError(f"{text}; did you mean {close[0]}?")
        if not is_shared:
            raise InputError(f"{text}; it has {', '.join(sorted(known))}")
        node.get_logger().warning(f"{text}; taking it for another node's")


def _shared_names(arguments: list[str]) -> Iterator[str]:
    for flag, file in pairwise(arguments):
        # `ros2 launch` writes one node's own <param>s under `/**` too, in a file of this name.
        if flag == "--params-file" and not Path(file).name.startswith("launch_params_"):
            yield from _wildcard_names(yaml.load(Path(file).read_bytes(), yaml.BaseLoader))


def _wildcard_names(section: Any, node_pattern: str = "") -> Iterator[str]:
    for key, inner in section.items() if isinstance(section, dict) else ():
        if key != "ros__parameters":
            yield from _wildcard_names(inner, key)
        elif node_pattern.endswith("*"):
            yield from (name.partition(".")[0] for name in inner)
