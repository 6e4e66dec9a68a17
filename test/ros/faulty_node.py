"""The real node, with a haze stage that misbehaves as the file named by $FAULT says."""

import os
import sys
import time
from pathlib import Path

from ros_weather_restore import restorer
from ros_weather_restore.backends.cpu.backend import CpuBackend
from ros_weather_restore.cli.main import main
from ros_weather_restore.ros import dds
from ros_weather_restore.stages import network_set
from ros_weather_restore.stages.haze import Dehazer


def fault():
    return Path(os.environ["FAULT"]).read_text()


def estimate(self, frame, real=Dehazer.estimate):
    if fault() == "raise":
        raise RuntimeError("out of cheese")
    if fault() == "slow":
        time.sleep(1.2)
    while fault() == "hang":
        time.sleep(0.02)
    return real(self, frame) * (float("nan") if fault() == "nan" else 1)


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
restorer.BEST_FIRST = ("cuda", "cpu")
network_set.open_backend = open_backend
if cap := os.environ.get("SOCKET_CAP"):
    dds.socket_cap = lambda: int(cap)
sys.exit(main(["node", *sys.argv[1:]]))
