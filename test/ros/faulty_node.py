"""The real node, with a haze stage that misbehaves as the file named by $FAULT says."""

import os
import sys
import time
from pathlib import Path

from ros_weather_restore import restorer
from ros_weather_restore.backends.cpu import machine_code
from ros_weather_restore.backends.cpu.backend import CpuBackend
from ros_weather_restore.cli.main import main
from ros_weather_restore.ros import sockets
from ros_weather_restore.stages import sharing
from ros_weather_restore.stages.haze import Dehazer


def fault(frame=None):
    """Return the fault. One such as "hang 160" strikes only frames of that width."""
    name, _, width = Path(os.environ["FAULT"]).read_text().partition(" ")
    return name if not width or (frame is not None and frame.shape[1] == int(width)) else ""


def estimate(self, frame, real=Dehazer.estimate):
    if fault(frame) == "raise":
        raise RuntimeError("out of cheese")
    if fault(frame) == "slow":
        time.sleep(1.2)
    while fault(frame) == "hang":
        time.sleep(0.02)
    return real(self, frame) * (float("nan") if fault(frame) == "nan" else 1)


def assemble(bitcode, real=machine_code.assemble):
    if fault() == "broken_compiler":
        raise RuntimeError("out of cheese")
    while fault() == "slow_compiler":
        time.sleep(0.02)
    return real(bitcode)


class BreakableGpu(CpuBackend):
    name = "cuda"

    def upload(self, rgb):
        if fault() == "gpu":
            raise RuntimeError("CUDA error: unspecified launch failure")
        return super().upload(rgb)


def open_backend(name, threads, may_build):
    while fault() == "loading":
        time.sleep(0.02)
    return (BreakableGpu if name == "cuda" else CpuBackend)(threads, may_build)


Dehazer.estimate = estimate
machine_code.assemble = assemble
restorer.BEST_FIRST = ("cuda", "cpu")
sharing.open_backend = open_backend
if cap := os.environ.get("SOCKET_CAP"):
    sockets.cap = lambda: int(cap)
if os.environ.get("UNPRIVILEGED"):
    sockets.may_exceed_cap = lambda: False
sys.exit(main(["node", *sys.argv[1:]]))
