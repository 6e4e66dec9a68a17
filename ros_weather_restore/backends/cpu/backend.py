"""The `cpu` backend: OpenVINO, Numba kernels where they are faster, and torch meanwhile."""

import os
import warnings

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Box, Compiler, Runner
from ros_weather_restore.backends.cache.engines import EngineCache
from ros_weather_restore.backends.cache.selector import EngineSelector
from ros_weather_restore.backends.cpu.kernel_compiler import ParticleCompiler, VeilCompiler
from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler
from ros_weather_restore.backends.reference import run_plain, trait
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.base import cpu_has_bfloat16, to_bytes
from ros_weather_restore.networks.dehazer import VeilRemover
from ros_weather_restore.networks.particles import ParticleRemover

# No stage writes to its input, so a view of a read-only message is safe.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


class CpuBackend:
    """Frames are tensors that share the caller's memory."""

    name = "cpu"
    device = torch.device("cpu")

    def __init__(self, threads: int = 2, may_build: bool = True) -> None:
        self._cache = EngineCache(may_build, parallel=len(os.sched_getaffinity(0)) // threads)
        self._threads, self.has_spare_core = threads, threads > 1

    def upload(self, rgb: Pixels) -> Tensor:
        packed = rgb.flags.c_contiguous and min(rgb.strides) > 0
        return torch.from_numpy(rgb if packed else rgb.copy())

    def download(self, frame: Tensor) -> Pixels:
        return np.ascontiguousarray(frame.numpy())

    def view(self, frame: Tensor, box: Box, size: tuple[int, int]) -> Tensor:
        top, left, height, width = box
        if height == width == 1:  # OpenCV 4.5.4 refuses a lone colour pixel.
            return frame[top, left].repeat(*size, 1)
        region = frame.numpy()[top : top + height, left : left + width]
        sampled = cv2.resize(region, (2 * size[1], 2 * size[0]))
        return torch.from_numpy(cv2.resize(sampled, size[::-1], interpolation=cv2.INTER_AREA))

    def load(self, module: nn.Module) -> Runner:
        selector = EngineSelector(self._cache, self._compiler(module), module)

        def run(*inputs: Tensor) -> Tensor:
            engine = selector.engine(inputs)
            if engine is None:
                return run_plain(module, *inputs)
            output = engine(*inputs)
            if output.is_floating_point() and trait(module, "returns_frame"):
                return to_bytes(output)
            return output

        return run

    def close(self) -> None:
        self._cache.close()

    def _compiler(self, module: nn.Module) -> Compiler:
        if isinstance(module, VeilRemover):
            return VeilCompiler(self._threads)
        if isinstance(module, ParticleRemover) and module.tier == "fast" and not cpu_has_bfloat16():
            return ParticleCompiler(self._threads)
        # The networks that see only thumbnails are too small to share between cores.
        threads = 1 if trait(module, "fixed_size") else self._threads
        return OpenVinoCompiler(threads, trait(module, "bears_bfloat16"))
