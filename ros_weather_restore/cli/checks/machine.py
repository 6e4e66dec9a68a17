"""Check that this machine can fly the node, and give the fix for what it lacks."""

import importlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from ros_weather_restore.errors import BackendError, StageError, WeatherRestoreError
from ros_weather_restore.ros import advice, dds, sockets
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.installation import explain, install_advice
from ros_weather_restore.system.paths import cache_folder

PACKAGES = ("numpy", "cv2", "torch", "llvmlite", "safetensors")
SHARED_MEMORY_BYTES = 128 << 20
_GPU_FILES = ("/dev/nvidiactl", "/etc/nv_tegra_release")


class Finding(NamedTuple):
    """One line of the report. A warning works but could be better; a failure does not."""

    level: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str
    fix: str = ""

    def __str__(self) -> str:
        fix = f"\n{'':20}fix: {self.fix}" if self.fix else ""
        return f"{self.level:5}{self.subject:15}{self.text}{fix}"


def examine(settings: Settings) -> Iterator[Finding]:
    """Yield a finding for each thing that the node needs."""
    yield Finding("ok", "interpreter", f"{sys.executable}, Python {sys.version.split()[0]}")
    packages = [_package(name) for name in PACKAGES]
    yield from packages
    yield (ros := _ros())
    if all(each.level == "ok" for each in packages):
        yield gpu()
        yield _weights(settings)
        yield compilers()
    yield _cache()
    if ros.level == "ok":
        yield _sockets()
    yield _shared_memory()


def gpu() -> Finding:
    """Warn if there is a GPU that the node cannot use to the full."""
    from ros_weather_restore.backends import open_backend

    fitted = any(map(os.path.exists, _GPU_FILES))
    fixes = {
        "cuda": "install the torch that was built for this GPU (on a Jetson, JetPack's own)",
        "tensorrt": "install the torch-tensorrt of the same version as torch",
    }
    for name, fix in fixes.items():
        try:
            open_backend(name).close()
        except BackendError as error:
            if name == "cuda" and not fitted:
                return Finding("ok", "GPU", "none, so no TensorRT either; the CPU serves")
            return Finding("warn", "GPU", f"no {name} backend: {error}", fix)
    return Finding("ok", "GPU", "CUDA and TensorRT are available")


def engines(settings: Settings, width: int, height: int) -> Finding:
    """Fail unless every engine that a flight at this size may need is in the cache."""
    from ros_weather_restore.restorer import Restorer

    restorer = Restorer(**settings.changed(weather="auto", build_engines=False).as_dict())
    try:
        restorer.prepare(width, height)
    except (BackendError, StageError) as error:
        fix = f"weather-restore compile --size {width}x{height}, with the settings of the flight"
        return Finding("FAIL", "engines", str(error).partition(";")[0], fix)
    finally:
        restorer.close()
    return Finding("ok", "engines", f"all are cached for {width}x{height} on {restorer.backend}")


def compilers() -> Finding:
    """Fail unless a graph and a kernel compile for this processor, and match plain torch."""
    from ros_weather_restore.restorer import Restorer

    try:
        with closing(Restorer("haze", backend="cpu")) as restorer:
            restorer.prepare(64, 48)
    except WeatherRestoreError as error:
        return Finding("FAIL", "compilers", str(error), install_advice())
    return Finding("ok", "compilers", "the CPU's engines build, and match plain torch")


def _package(name: str) -> Finding:
    try:
        return Finding("ok", name, getattr(importlib.import_module(name), "__version__", "found"))
    except ModuleNotFoundError as error:
        return Finding("FAIL", name, "missing", explain(error))
    except Exception as error:  # A package that does not suit its neighbours raises anything.
        fix = f"install a build of {name} that suits this Python and NumPy"
        return Finding("FAIL", name, str(error).strip().partition("\n")[0], fix)


def _ros() -> Finding:
    found = _package("ros_weather_restore.ros.node")
    if found.level != "ok":
        return found._replace(subject="ROS", fix=explain(ModuleNotFoundError(name="rclpy")))
    from ros_weather_restore.ros.process import middleware

    distribution = os.environ.get("ROS_DISTRO", "rclpy from wheels")
    return Finding("ok", "ROS", f"{distribution}, {middleware()}")


def _weights(settings: Settings) -> Finding:
    from ros_weather_restore.restorer import Restorer

    try:
        restorer = Restorer(**settings.as_dict())
    except WeatherRestoreError as error:
        return Finding("FAIL", "models", str(error))
    restorer.close()
    count = len(restorer.weight_hashes)
    return Finding("ok", "models", f"{count} networks, checksums match; backend {restorer.backend}")


def _cache() -> Finding:
    folder = cache_folder()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        fix = "set XDG_CACHE_HOME to a folder that is writable and survives a restart"
        return Finding("warn", "engine cache", f"{folder} is not writable", fix)
    count = len(list(folder.glob("*.engine")))
    return Finding("ok", "engine cache", f"{count} engines in {folder}")


def _sockets() -> Finding:
    from ros_weather_restore.ros.process import middleware

    link = advice.Link(middleware(), sockets.buffer_bytes())
    if not link.has_sockets:
        return Finding("warn", "sockets", f"not checked for {link.middleware}")
    text = f"receive buffers of {link.buffer_bytes} bytes"
    if dds.FAST_DDS in link.middleware and (own := dds.own_configuration()):
        return Finding("warn", "sockets", f"{text}; {own} is set", advice.against_loss(link))
    if link.is_narrow:
        return Finding("warn", "sockets", f"{text}: cameras may lose raw frames", sockets.LIFT_CAP)
    return Finding("ok", "sockets", text)


def _shared_memory() -> Finding:
    free = shutil.disk_usage(dds.SHARED_MEMORY).free if dds.SHARED_MEMORY.is_dir() else 0
    text = f"{free >> 20} MB free in /dev/shm"
    if free < SHARED_MEMORY_BYTES:
        fix = "run `fastdds shm clean`; in Docker, add --ipc=host"
        return Finding("warn", "shared memory", text, fix)
    return Finding("ok", "shared memory", text)
