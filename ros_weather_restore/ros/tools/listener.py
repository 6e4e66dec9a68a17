"""Record what a node publishes, as a detector downstream would receive it."""

import time
from collections.abc import Callable, Sequence
from subprocess import Popen
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image

from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.ros.messages import picture_qos, status_qos, values_of
from ros_weather_restore.ros.options import NODE_NAME

Found = TypeVar("Found")


class NodeError(WeatherRestoreError):
    """The node did not do in time what a tool was waiting for."""


def require_running(processes: Sequence[Popen[str]]) -> None:
    """Raise if one of the processes has ended."""
    for process in processes:
        if process.poll() is not None:
            raise NodeError(f"a process ended with exit code {process.returncode}; see above.")


def wait_for(
    find: Callable[[], Found | None],
    what: str,
    timeout_s: float = 60,
    alive: Sequence[Popen[str]] = (),
) -> Found:
    """Return the first truthy value of `find`, unless one of `alive` ends before that."""
    deadline = time.monotonic() + timeout_s
    while not (found := find()):
        require_running(alive)
        if time.monotonic() > deadline:
            raise NodeError(f"waited {timeout_s:g} s for {what}.")
        time.sleep(0.005)
    return found


def stamp_ns(message: Any) -> int:
    """Return a message's stamp in nanoseconds."""
    return Time.from_msg(message.header.stamp).nanoseconds


class Listener:
    """Keeps each frame's status and stamp-to-arrival delay by stamp, and the newest picture."""

    def __init__(self, node: Node, *, pictures: bool = True, namespace: str = "") -> None:
        self.forget()
        self.diagnostics: dict[str, str] = {}
        prefix = f"{namespace}/" if namespace else ""
        self._name = node.resolve_topic_name(prefix + NODE_NAME)
        node.create_subscription(
            DiagnosticArray, f"{prefix}weather/status", self._on_status, status_qos()
        )
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, status_qos())
        if pictures:
            node.create_subscription(
                Image, f"{prefix}restored/image", self._on_image, picture_qos(depth=5)
            )

    def forget(self) -> None:
        """Start counting afresh. `frames` and `pictures` count even where stamps repeat."""
        self.statuses: dict[int, dict[str, str]] = {}
        self.delays_ms: dict[int, float] = {}
        self.picture: Image | None = None
        self.frames = self.pictures = 0
        self.last_fault = ""

    @property
    def settled(self) -> bool:
        """Whether the node has loaded, and is not compiling."""
        return "compiling" not in self.diagnostics.get("pending", "compiling")

    def restored(self, stamps: list[int], stage: str = "") -> list[int]:
        """Return the stamps whose picture arrived with `stage` applied, or with any stage."""
        applied = ((stamp, self.statuses.get(stamp, {}).get("applied", "")) for stamp in stamps)
        return [stamp for stamp, ran in applied if ran and stage in ran and stamp in self.delays_ms]

    def _on_image(self, message: Image) -> None:
        self.picture, stamp = message, stamp_ns(message)
        self.delays_ms[stamp] = (time.time_ns() - stamp) / 1e6
        self.pictures += 1

    def _on_status(self, message: DiagnosticArray) -> None:
        self.statuses[stamp_ns(message)] = values_of(message.status[0])
        self.frames += 1

    def _on_report(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == self._name:
                self.diagnostics = values_of(status)
                if status.level != DiagnosticStatus.OK:
                    self.last_fault = status.message
