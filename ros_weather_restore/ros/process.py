"""What every process of ours does around rclpy: the allocator, the DDS profile, spinning."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import rclpy
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import get_rmw_implementation_identifier

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros import dds
from ros_weather_restore.system.memory import keep_frame_memory

AnyNode = TypeVar("AnyNode", bound=Node)

POLL_S = 0.1


@contextmanager
def running(make: Callable[..., AnyNode], ros_args: Sequence[str] = ()) -> Iterator[AnyNode]:
    """Start a ROS context with our DDS profile, and yield the node of `make(context=...)`."""
    keep_frame_memory()
    context = rclpy.Context()
    try:
        with dds.large_frames():
            try:
                rclpy.init(
                    args=list(ros_args),
                    context=context,
                    signal_handler_options=SignalHandlerOptions.NO,
                )
            except RuntimeError as error:
                raise SettingsError(f"cannot read the ROS arguments: {error}") from None
            try:
                node = make(context=context)
            except (ParameterException, NameValidationException) as error:
                raise SettingsError(" ".join(map(str, error.args))) from None
        try:
            yield node
        finally:
            node.destroy_node()
    finally:
        context.try_shutdown()


def middleware() -> str:
    """Return the name of the RMW implementation in use."""
    return get_rmw_implementation_identifier()


def spin(node: Node, until: Callable[[], bool]) -> None:
    """Run the node's callbacks in this thread until told to stop."""
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    try:
        while not until():
            executor.spin_once(POLL_S)
    finally:
        executor.shutdown()
