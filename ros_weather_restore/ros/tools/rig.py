"""A private ROS graph on this machine, with our programs in processes of their own."""

import json
import os
import random
import subprocess
import sys
import threading
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions

from ros_weather_restore.ros import dds, process
from ros_weather_restore.system.memory import keep_frame_memory, resident_mb
from ros_weather_restore.system.paths import PACKAGE

NODE = ("-m", PACKAGE, "node")
RELAY = ("-m", f"{__package__}.relay")
QUIET = ("--log-level", "error")


class Child(subprocess.Popen[str]):
    """A process, and what it costs."""

    def memory_mb(self, *, peak: bool = False) -> float:
        """Return its resident memory, shared segments included."""
        return resident_mb(self.pid, peak=peak)

    def cpu_seconds(self) -> float:
        """Return the processor time that it has used."""
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> None:
        """Ask it to end, and insist after a while."""
        self.terminate()
        try:
            self.wait(5)
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()


class Rig:
    """A context manager. Its own `node` spins in the background and has no Fast DDS profile.

    Unless `private`, it joins the user's graph instead, with the user's settings.
    """

    def __init__(self, *, private: bool = True) -> None:
        if private:
            _stay_on_this_machine()
        keep_frame_memory()
        self.namespace = f"/rig_{uuid.uuid4().hex[:8]}"
        domain = random.SystemRandom().randrange(60, 100) if private else None
        self._children: list[Child] = []
        self._context = rclpy.Context()
        # Under Cyclone DDS any subscriber to large frames needs the buffer, and so does this one.
        with dds.large_frames(fast_dds=False):
            rclpy.init(
                args=[],
                context=self._context,
                domain_id=domain,
                signal_handler_options=SignalHandlerOptions.NO,
            )
            self.node = rclpy.create_node("camera", namespace=self.namespace, context=self._context)
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=process.spin, args=(self.node, self._closing.is_set), daemon=True
        )
        self._thread.start()

    @property
    def environment(self) -> dict[str, str]:
        """The variables with which a process joins this graph."""
        return {**os.environ, "ROS_DOMAIN_ID": str(self._context.get_domain_id())}

    def start(
        self,
        program: Sequence[str] = NODE,
        parameters: Mapping[str, object] | None = None,
        ros_args: Sequence[str] = (),
        **popen: Any,
    ) -> Child:
        """Run Python with the arguments `program` in this graph and namespace."""
        command = [sys.executable, *program, "--ros-args", "-r", f"__ns:={self.namespace}"]
        for name, value in (parameters or {}).items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        environment = {**self.environment, **popen.pop("env", {})}
        self._children.append(Child([*command, *ros_args], env=environment, text=True, **popen))
        return self._children[-1]

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.stop()
        self._closing.set()
        self._thread.join()
        self.node.destroy_node()
        self._context.try_shutdown()


def _stay_on_this_machine() -> None:
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", *dds.PROFILE_VARIABLES):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
