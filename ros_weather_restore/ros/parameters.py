"""Declare the settings as node parameters: described, range-checked, and some of them live."""

import difflib
from collections.abc import Callable, Collection, Sequence
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros.options import OPTIONS
from ros_weather_restore.settings import Option, Value

_QOS_CHOICES = {
    "history": ("keep_last", "keep_all"),
    "durability": ("volatile", "transient_local"),
    "reliability": ("reliable", "best_effort"),
}


def given(node: Node) -> dict[str, Any]:
    """Return what the command line and the parameter files set for this node."""
    # rclpy has no public way to read these short of declaring every one of them.
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


def declare(node: Node) -> dict[str, Value]:
    """Declare every setting, and return their values as the user meant them."""
    typed = given(node)
    _check_qos(typed)
    values = {name: each.parse(typed.get(name, each.default)) for name, each in OPTIONS.items()}
    for name, value in values.items():
        node.declare_parameter(name, value, _describe(OPTIONS[name]), ignore_override=True)
    return values


def on_change(node: Node, apply: Callable[[dict[str, Value]], None]) -> None:
    """Check each batch of live changes as a whole, then hand it to `apply`."""

    def check(parameters: Sequence[Parameter]) -> SetParametersResult:
        ours = [each for each in parameters if each.name in OPTIONS]
        try:
            changes = {each.name: OPTIONS[each.name].parse(each.value) for each in ours}
        except SettingsError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if changes:
            apply(changes)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(check)


def refuse_unknown(node: Node, declared_later: Collection[str]) -> None:
    """Refuse a key under this node's name that it lacks; keys for all nodes may be another's."""
    known = [*node.get_parameters_by_prefix(""), *declared_later]
    unknown = sorted(given(node).keys() - known)
    if not unknown:
        return
    # A node of another name receives exactly the keys that are meant for everybody.
    stranger = Node(
        "_stranger",
        context=node.context,
        cli_args=["--ros-args", "-r", "__node:=_stranger"],
        start_parameter_services=False,
        enable_rosout=False,
    )
    shared = given(stranger)
    stranger.destroy_node()
    for name in unknown:
        close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(OPTIONS)}."
        message = f"{name} is not a parameter of {node.get_name()}. {hint}"
        if name not in shared:
            raise SettingsError(message)
        if close:
            node.get_logger().warning(message)


def _check_qos(typed: dict[str, Any]) -> None:
    """Refuse a bad QoS override by name, which rclpy does with a traceback."""
    for name, value in typed.items():
        policy = name.rpartition(".")[2] if name.startswith("qos_overrides.") else ""
        if policy == "depth":
            Option(name, 1, "", limits=(1, 10_000)).parse(value)
        elif policy in _QOS_CHOICES:
            Option(name, "", "", choices=("system_default", *_QOS_CHOICES[policy])).parse(value)


def _describe(option: Option) -> ParameterDescriptor:
    # Dynamic typing lets `strength: 1` and an unquoted `weather: off` reach Option.parse.
    descriptor = ParameterDescriptor(
        description=option.help,
        additional_constraints=" | ".join(option.choices),
        read_only=not option.live,
        dynamic_typing=True,
    )
    if option.limits:
        low, high = map(type(option.default), option.limits)
        if isinstance(option.default, int):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
