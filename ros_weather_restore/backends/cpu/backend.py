"""The `cpu` backend: OpenVINO, Numba kernels where they are faster, and torch meanwhile."""

import contextvars
import os
import warnings
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Box, Compiler, Runner, finished
from ros_weather_restore.backends.cache.engines import EngineCache
from ros_weather_restore.backends.cache.pool import Turns
from ros_weather_restore.backends.cache.selector import EngineSelector
from ros_weather_restore.backends.cpu.int8 import Int8Compiler
from ros_weather_restore.backends.cpu.kernel_compiler import KERNEL_COMPILERS
from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler
from ros_weather_restore.backends.reference import run_plain, trait
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.stream import TRACKED, Steps, StreamNetwork, StreamRemover

# A camera whose frame takes longer than this shares the cores from then on, and holds nobody up.
LONGEST_TURN_S = 0.1

# No stage writes to its input, so a view of a read-only message is safe.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


class CpuBackend:
    """Frames are tensors that share the caller's memory."""

    name = "cpu"
    device = torch.device("cpu")
    records = False

    def __init__(self, threads: int = 2, may_build: bool = True) -> None:
        parallel = max(1, len(os.sched_getaffinity(0)) // threads)
        self._cache, self._turns = EngineCache(may_build, parallel), Turns(parallel, LONGEST_TURN_S)
        self._threads, self._aside = threads, ThreadPoolExecutor(thread_name_prefix="aside")
        self._common_steps: dict[type, Runner] = {}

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
        if isinstance(module, StreamRemover):
            return self._load_in_steps(module)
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

    def start(self, run: Runner, view: Tensor) -> "Future[Tensor]":
        if self._threads == 1:
            return finished(run(view))
        return self._aside.submit(contextvars.copy_context().run, run, view)

    def turn(self) -> AbstractContextManager[None]:
        return self._turns.take()

    def together(
        self, key: Hashable, function: Callable[..., tuple[Tensor, ...]], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        return function(*inputs)

    def close(self) -> None:
        self._cache.close()

    def _load_in_steps(self, remover: StreamRemover) -> Runner:
        """OpenVINO is slow at the passes over the frame, so each step gets its own engine."""
        align, steps = self._step(remover.aligner), Steps(*map(self._step, remover.steps))

        def run(frame: Tensor, last: Tensor, weight: Tensor) -> Tensor:
            whole = (0, 0, frame.shape[0], frame.shape[1])
            motion = align(self.view(frame, whole, TRACKED), self.view(last, whole, TRACKED))
            proposed = steps.propose(frame, last, motion, weight)
            return steps.restrain(frame, proposed, motion, remover.kind)

        return run

    def _step(self, module: nn.Module) -> Runner:
        """Only the network differs from one StreamRemover to the next."""
        if isinstance(module, StreamNetwork):
            return self.load(module)
        return self._common_steps.setdefault(type(module), self.load(module))

    def _compiler(self, module: nn.Module) -> Compiler:
        if type(module) in KERNEL_COMPILERS:
            return KERNEL_COMPILERS[type(module)](self._threads)
        # The networks that see only thumbnails are too small to share between cores.
        threads = 1 if trait(module, "fixed_size") else self._threads
        compiler = Int8Compiler if isinstance(module, StreamNetwork) else OpenVinoCompiler
        return compiler(threads, trait(module, "bears_bfloat16"))
