"""Declare a node's ROS parameters from a pydantic class, with its bounds and descriptions."""

from typing import Any, Generic, TypeVar, get_origin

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


class Parameters(Generic[SettingsT]):
    """Declares one parameter for each field of `defaults`, and validates every change.

    Raises InputError if the node was started with an unknown parameter or a bad value.

    Attributes:
        values: The current settings.
        locked: The names of the parameters that may not change at present.
    """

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
                if name in arguments:  # a launch argument is a string, whatever the field's type
                    value = TypeAdapter(type(value)).validate_python(arguments[name])
                descriptor = _descriptor(field)
                node.declare_parameter(name, value, descriptor, ignore_override=name in arguments)
            except ValidationError as error:
                raise InputError(f"parameter {name}: {first_problem(error)}") from None
            except ParameterException as error:
                raise InputError(f"parameter {name}: {' '.join(map(str, error.args))}") from None

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        """Apply the changes if the settings stay valid, and otherwise refuse all of them."""
        changes = {each.name: each.value for each in parameters if each.name in self._fields}
        if locked := self.locked.intersection(changes):
            reason = f"{min(locked)} can change only while the node is unconfigured"
            return SetParametersResult(successful=False, reason=reason)
        try:
            changed = self.values.model_dump() | changes
            self.values = self.values.model_validate(changed, strict=True)
        except ValidationError as error:
            return SetParametersResult(successful=False, reason=self._explain(error))
        return SetParametersResult(successful=True)

    def _explain(self, error: ValidationError) -> str:
        """Describe the first invalid value, with its parameter's bounds if it has any."""
        location = error.errors()[0]["loc"]
        bounds = bounds_of(self._fields[str(location[0])]) if location else None
        return first_problem(error) + (f" (from {bounds[0]} to {bounds[1]})" if bounds else "")


def bounds_of(field: FieldInfo) -> tuple[Any, Any] | None:
    """Return a field's lowest and highest value (`ge` and `le`), or None if it has no bounds."""
    found = {
        name: getattr(rule, name)
        for rule in field.metadata
        for name in ("ge", "le")
        if hasattr(rule, name)
    }
    return (found["ge"], found["le"]) if found else None


def _descriptor(field: FieldInfo) -> ParameterDescriptor:
    is_float = field.annotation is float
    # Dynamic typing lets `rate:=2` stand for 2.0, and an empty list stand for a list of any type.
    # pydantic still refuses any other type.
    is_dynamic = is_float or get_origin(field.annotation) is list
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=is_dynamic)
    if bounds := bounds_of(field):
        low, high = bounds
        if is_float:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor
