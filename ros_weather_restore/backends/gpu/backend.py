"""The `cuda` and `tensorrt` backends: bytes cross the bus once each way, through pinned memory."""

import copy
import functools

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from ros_weather_restore.backends.base import Box, Compiler, Pace, Runner
from ros_weather_restore.backends.cache.selector import Tuned, Tuning
from ros_weather_restore.backends.gpu.replay import Replay
from ros_weather_restore.backends.reference import probes, require_finite, trait, verify
from ros_weather_restore.errors import BackendError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.base import Graph, to_bytes

PROBE_SIZE = (96, 128, 3)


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


class GpuBackend(Tuning):
    """Runs torch in float16 as CUDA graphs, and the compiler's engines once they are ready."""

    device = torch.device("cuda")
    has_spare_core = False

    def __init__(self, compiler: Compiler | None = None, may_build: bool = True) -> None:
        if not torch.cuda.is_available():
            raise BackendError(f"torch {torch.__version__} sees no CUDA GPU")
        super().__init__(may_build)
        self._compiler = compiler
        self._finite = torch.ones((), dtype=torch.bool, device=self.device)
        self._used_torch = False

    @property
    def name(self) -> str:
        return "cuda" if self._compiler is None or self._used_torch else "tensorrt"

    def upload(self, rgb: Pixels) -> Tensor:
        self._finite.fill_(True)
        self._used_torch = False
        pinned = torch.empty(rgb.shape, dtype=torch.uint8, pin_memory=True)
        pinned.numpy()[...] = rgb
        return pinned.to(self.device, non_blocking=True)

    def download(self, frame: Tensor) -> Pixels:
        pinned = torch.empty(frame.shape, dtype=torch.uint8, pin_memory=True)
        pinned.copy_(frame, non_blocking=True)
        require_finite(self._finite.item())  # This also waits for the copy.
        return pinned.numpy()

    def view(self, frame: Tensor, box: Box, size: tuple[int, int]) -> Tensor:
        top, left, height, width = box
        region = frame[None, top : top + height, left : left + width].permute(0, 3, 1, 2).float()
        sampled = F.interpolate(region, (2 * size[0], 2 * size[1]), mode="bilinear")
        return to_bytes(F.avg_pool2d(sampled, 2)[0].permute(1, 2, 0))

    def load(self, module: nn.Module) -> Runner:
        on_gpu = for_gpu(module).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        tuned = Tuned(self, self._compiler, module) if self._compiler else None
        replay, frames = Replay(), trait(module, "returns_frame")

        def step(engine: Runner, *inputs: Tensor) -> tuple[Tensor]:
            output = engine(*inputs)
            self._finite.logical_and_(output.sum(dtype=torch.float32).isfinite())
            return (to_bytes(output) if frames else output,)

        unverified = True

        def run(*inputs: Tensor) -> Tensor:
            nonlocal unverified
            engine = tuned.engine(inputs) if tuned else None
            with torch.inference_mode():
                if engine is None and unverified:
                    examples = list(inputs)
                    if trait(module, "any_size"):
                        examples[0] = torch.empty(PROBE_SIZE, dtype=torch.uint8)
                    examples = probes(examples)
                    (output,) = step(on_gpu, *(each.to(self.device) for each in examples))
                    verify(module, examples, output)
                    unverified = False
                self._used_torch |= engine is None
                function = functools.partial(step, engine or on_gpu)
                return replay(function, engine, inputs, self.pace is Pace.PREPARING)[0].clone()

        return run
