"""ROS parameters from one pydantic declaration: defaults, bounds, descriptions and checks."""

from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from onboard_common.errors import InputError, first_problem
from onboard_common.nodes.overrides import launch_arguments, refuse_unknown
from onboard_common.settings import Record

SettingsT = TypeVar("SettingsT", bound=Record)


def bounds_of(field: FieldInfo) -> tuple[Any, Any] | None:
    found = {
        name: getattr(rule, name)
        for rule in field.metadata
        for name in ("ge", "le")
        if hasattr(rule, name)
    }
    return (found["ge"], found["le"]) if found else None


def _descriptor(field: FieldInfo) -> ParameterDescriptor:
    # Dynamic typing lets `rate:=2` stand for 2.0; pydantic still refuses any other type.
    descriptor = ParameterDescriptor(
        description=field.description, dynamic_typing=field.annotation is float
    )
    if bounds := bounds_of(field):
        low, high = bounds
        if field.annotation is float:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor


class Parameters(Generic[SettingsT]):
    """Declares a node's parameters and keeps `values` equal to them."""

    def __init__(self, node: Node, defaults: SettingsT) -> None:
        self.values = defaults
        self.locked: frozenset[str] = frozenset()
        self._fields = type(defaults).model_fields
        node.add_on_set_parameters_callback(self._on_set)
        refuse_unknown(node, self._fields)
        arguments = launch_arguments(node)
        for name, field in self._fields.items():
            try:
                value = getattr(defaults, name)
                if name in arguments:
                    value = TypeAdapter(type(value)).validate_python(arguments[name])
                node.declare_parameter(name, value, _descriptor(field), name in arguments)
            except ValidationError as error:
                raise InputError(f"parameter {name}: {first_problem(error)}") from None
            except ParameterException as error:
                raise InputError(f"parameter {name}: {' '.join(map(str, error.args))}") from None

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in self._fields}
        if locked := self.locked.intersection(changes):
            reason = f"{min(locked)} can change only while the node is unconfigured"
            return SetParametersResult(successful=False, reason=reason)
        try:
            self.values = self.values.model_validate(
                self.values.model_dump() | changes, strict=True
            )
        except ValidationError as error:
            place = error.errors()[0]["loc"]
            bounds = bounds_of(self._fields[str(place[0])]) if place else None
            allowed = f" (from {bounds[0]} to {bounds[1]})" if bounds else ""
            return SetParametersResult(successful=False, reason=first_problem(error) + allowed)
        return SetParametersResult(successful=True)
