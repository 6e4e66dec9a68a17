"""The `cuda` and `tensorrt` backends: bytes cross the bus once each way, through pinned memory."""

import copy
import functools
import threading
from collections.abc import Hashable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from ros_weather_restore.backends.base import Box, Compiler, Runner, finished
from ros_weather_restore.backends.cache.engines import EngineCache
from ros_weather_restore.backends.cache.selector import EngineSelector
from ros_weather_restore.backends.gpu.replay import Function, Replay
from ros_weather_restore.backends.gpu.together import Together
from ros_weather_restore.backends.probes import probes
from ros_weather_restore.backends.reference import require_finite, trait, verify
from ros_weather_restore.backends.session import current_session
from ros_weather_restore.errors import BackendError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.resizing import view_of
from ros_weather_restore.networks.base import Graph, to_bytes

PROBE_SIZE = (96, 128, 3)
# Each set of stages has buffers of its own, so a stream keeps only the few that it used last.
SETS_KEPT = 4


def for_gpu(module: nn.Module) -> nn.Module:
    """Return a copy with batch norms folded in, and in float16 if it is ours: others may overflow.

    Left apart, a batch norm is one more kernel to launch, and torch-tensorrt 2.8 fails on it.
    """
    duplicate = copy.deepcopy(module).eval()
    for layers in [each for each in duplicate.modules() if isinstance(each, nn.Sequential)]:
        for index, (first, second) in enumerate(zip(layers, list(layers)[1:], strict=False)):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                layers[index], layers[index + 1] = fuse_conv_bn_eval(first, second), nn.Identity()
    if isinstance(module, Graph):
        for parameter in duplicate.parameters():
            parameter.data = parameter.data.half()
    return duplicate


class GpuBackend:
    """Runs torch in float16 as CUDA graphs, and the compiler's engines once they are ready."""

    device = torch.device("cuda")
    records = True

    def __init__(self, compiler: Compiler | None = None, may_build: bool = True) -> None:
        if not torch.cuda.is_available():
            raise BackendError(f"torch {torch.__version__} sees no CUDA GPU")
        self._compiler, self._cache = compiler, EngineCache(may_build)

    @property
    def name(self) -> str:
        return "cuda" if self._compiler is None or current_session().used_torch else "tensorrt"

    def upload(self, rgb: Pixels) -> Tensor:
        pinned = torch.empty(rgb.shape, dtype=torch.uint8, pin_memory=True)
        pinned.numpy()[...] = rgb
        return pinned.to(self.device, non_blocking=True)

    def download(self, frame: Tensor) -> Pixels:
        pinned = torch.empty(frame.shape, dtype=torch.uint8, pin_memory=True)
        pinned.copy_(frame, non_blocking=True)
        torch.cuda.current_stream().synchronize()
        finite = current_session().finite
        require_finite(finite is None or finite.item())
        return pinned.numpy()

    def view(self, frame: Tensor, box: Box, size: tuple[int, int]) -> Tensor:
        top, left, height, width = box
        return to_bytes(view_of(frame[top : top + height, left : left + width], size))

    def load(self, module: nn.Module) -> Runner:
        selector = EngineSelector(self._cache, self._compiler, module) if self._compiler else None
        return _GpuRunner(module, selector, self.device)

    def start(self, run: Runner, view: Tensor) -> "Future[Tensor]":
        return finished(run(view))  # It is only queued, and nothing waits for it until it is read.

    def turn(self) -> AbstractContextManager[None]:
        return nullcontext()

    def together(self, key: Hashable, function: Function, *inputs: Tensor) -> tuple[Tensor, ...]:
        session = current_session()
        together = session.recordings[key] = session.recordings.pop(key, None) or Together()
        if len(session.recordings) > SETS_KEPT:
            del session.recordings[next(iter(session.recordings))]
        return together(session, function, inputs)

    def close(self) -> None:
        self._cache.close()


class _GpuRunner:
    """Runs one module on its engine, or else in float16 torch."""

    def __init__(
        self, module: nn.Module, selector: EngineSelector | None, device: torch.device
    ) -> None:
        self._module, self._selector, self._device = module, selector, device
        self._on_gpu = for_gpu(module).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._replay = Replay()
        self._verified = False
        # Cameras share the graphs' buffers. All queue their work on the default CUDA stream,
        # which runs it in order, so they need take turns only while they queue it.
        self._queueing = threading.Lock()

    def __call__(self, *inputs: Tensor) -> Tensor:
        session = current_session()
        engine = self._selector.engine(inputs) if self._selector else None
        with self._queueing, torch.inference_mode():
            if engine is None:
                session.used_torch = True
                if not self._verified:
                    self._verify(inputs)
            function = functools.partial(_checked, self._module, engine or self._on_gpu)
            if session.recorded_engines is None:
                output, finite = (each.clone() for each in self._replay(function, engine, inputs))
            else:  # This call is part of a larger graph.
                session.recorded_engines.append(engine)
                output, finite = function(*inputs)
            session.finite = finite if session.finite is None else session.finite & finite
            return output

    def _verify(self, inputs: tuple[Tensor, ...]) -> None:
        examples = list(inputs)
        if trait(self._module, "any_size"):
            examples[0] = torch.empty(PROBE_SIZE, dtype=torch.uint8)
        examples = probes(self._module, examples)
        on_device = [each.to(self._device) for each in examples]
        verify(self._module, examples, _checked(self._module, self._on_gpu, *on_device)[0])
        self._verified = True


def _checked(module: nn.Module, run: Runner, *inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the output, and whether it was finite before any rounding to bytes."""
    output = run(*inputs)
    finite = output.sum(dtype=torch.float32).isfinite()
    return (to_bytes(output) if trait(module, "returns_frame") else output), finite
