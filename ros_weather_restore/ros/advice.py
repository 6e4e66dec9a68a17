"""What would help, for /diagnostics, the log and `doctor`. It names nothing that is in use."""

import os
from typing import NamedTuple

from ros_weather_restore.result import KINDS
from ros_weather_restore.ros import dds, sockets
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.paths import shipped


class Link(NamedTuple):
    """How frames travel from the camera to the node."""

    middleware: str
    buffer_bytes: int
    compressed: bool = False
    offered_reliably: bool = False
    taken_reliably: bool = False

    @property
    def counts_loss(self) -> bool:
        """Whether the middleware tells a subscriber of frames that did not arrive."""
        return dds.FAST_DDS in self.middleware

    @property
    def has_sockets(self) -> bool:
        """Whether frames come through UDP buffers that we size."""
        return dds.FAST_DDS in self.middleware or dds.CYCLONE_DDS in self.middleware

    @property
    def is_narrow(self) -> bool:
        """Whether the buffers are too small for a raw frame."""
        return self.has_sockets and self.buffer_bytes < sockets.ENOUGH_BYTES


def against_loss(link: Link) -> str:
    """Say what stops frames from being lost on this link."""
    steps = []
    if dds.FAST_DDS in link.middleware and (own := dds.own_configuration()):
        profile = shipped("config") / "fastdds.xml"
        steps.append(f"{own} replaces our DDS profile: give it the sizes in {profile}")
    if link.has_sockets and link.buffer_bytes < sockets.WANTED_BYTES:
        steps.append(
            f"socket buffers are capped at {link.buffer_bytes} bytes: "
            f"run `{sockets.LIFT_CAP}` and restart the node"
        )
    if steps:
        return "; ".join(steps)
    ways = []
    if not link.offered_reliably:
        ways.append("make the camera reliable")
    elif not link.taken_reliably:
        ways.append("subscribe reliably")
    if not link.compressed:
        ways.append("use transport:=compressed")
    return _any_of([*ways, "lower the camera's size or rate"])


def against_overload(settings: Settings, backend: str) -> str:
    """Say what makes restoring faster than it is with these settings."""
    ways = [
        f"{kind}_method:=default"
        for kind in KINDS
        if getattr(settings, f"{kind}_method").lower() != "default"
    ]
    if settings.tier != "fast":
        ways.append("tier:=fast")
    cores = len(os.sched_getaffinity(0))
    if backend == "cpu" and settings.threads < cores:
        ways.append("more threads")
    ways.append("a smaller frame")
    if backend == "cpu":
        ways.append("a GPU" if settings.backend == "auto" else "backend:=auto with a GPU")
    return f"use {_any_of(ways)}"


def _any_of(ways: list[str]) -> str:
    *others, last = ways
    return f"{', '.join(others)} or {last}" if others else last
