"""Where the networks run: `tensorrt`, `cuda` or `cpu`, behind one interface."""

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.backends.cpu.backend import CpuBackend
from ros_weather_restore.backends.gpu.backend import GpuBackend
from ros_weather_restore.backends.gpu.tensorrt_compiler import find_tensorrt

BEST_FIRST = ("tensorrt", "cuda", "cpu")


def open_backend(name: str, threads: int = 2, may_build: bool = True) -> Backend:
    """Return the named backend, or raise BackendError with why it is not available."""
    if name == "cpu":
        return CpuBackend(threads, may_build)
    return GpuBackend(find_tensorrt() if name == "tensorrt" else None, may_build)
