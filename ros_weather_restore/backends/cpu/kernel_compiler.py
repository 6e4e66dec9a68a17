"""The Numba kernels behind the compilers' interface. Numba caches the machine code itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.cpu.row_threads import RowThreads
from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.imaging.alignment import by_block
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.dehazer import VeilRemover
from ros_weather_restore.networks.stream import BLOCK, CONTROLS, CUES, Blend, Cues, Warp
from ros_weather_restore.networks.veil_maps import MAP_CHANNELS, THUMBNAIL

_BLANK = torch.zeros(16, 16, 3, dtype=torch.uint8)


@dataclass(frozen=True)
class KernelCompiler:
    """Its engine is empty: it records that the kernels compiled and matched torch.

    `open` imports the kernels, which is slow, and runs them once, which loads their code.
    """

    threads: int
    device: str = "cpu"
    serves_any_size: bool = True
    gains_from_size: bool = False

    def identity(self) -> str:
        sources = sorted(Path(__file__).parent.glob("*_kernel*.py"))
        return f"{version('numba')} {[(str(each), each.stat().st_mtime) for each in sources]}"

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        return b""

    def open(self, engine: bytes) -> Runner:
        raise NotImplementedError


class VeilCompiler(KernelCompiler):
    """For the VeilRemover."""

    def open(self, engine: bytes) -> Runner:
        from ros_weather_restore.backends.cpu.veil_kernel import remove_veil_rows

        threads = RowThreads(self.threads)

        def run(frame: Tensor, maps: Tensor, curves: Tensor, weight: Tensor) -> Tensor:
            rows = _rows(frame)
            output = np.empty_like(rows)
            small = (np.ascontiguousarray(each.numpy()[0]) for each in (maps, curves))
            arguments = (rows, *small, weight.item(), output)
            threads.run(remove_veil_rows, len(rows), rows.size, *arguments)
            return torch.from_numpy(output).reshape(frame.shape)

        maps = torch.ones(1, MAP_CHANNELS, *THUMBNAIL)
        run(_BLANK, maps, maps[:, :2] / 2, torch.ones(1))
        return run


class WarpCompiler(KernelCompiler):
    """For the stream's Warp."""

    def open(self, engine: bytes) -> Runner:
        from ros_weather_restore.backends.cpu.stream_kernels import warp_rows

        threads = RowThreads(self.threads)

        def run(frame: Tensor, last: Tensor, motion: Tensor) -> Tensor:
            require_finite(np.isfinite(motion.numpy()).all())  # The kernel trusts its shifts.
            height, width = frame.shape[:2]
            sides = np.array([width, height], np.float32)[:, None, None]
            shifts = by_block(motion[:, :2], height, width).numpy()[0] * sides
            output = np.empty((height, 3 * width), np.uint8)
            threads.run(warp_rows, height, output.size, _rows(last), shifts, output)
            previous, same_scene = torch.from_numpy(output).view(frame.shape), motion[0, 2, 0, 0]
            if same_scene == 1:
                return previous
            return to_bytes(frame.float().lerp(previous.float(), same_scene))

        run(_BLANK, _BLANK, torch.ones(1, 3, 1, 1))
        return run


class CuesCompiler(KernelCompiler):
    """For the stream's Cues."""

    def open(self, engine: bytes) -> Runner:
        from ros_weather_restore.backends.cpu.stream_kernels import cue_rows

        threads = RowThreads(self.threads)

        def run(*frames: Tensor) -> Tensor:
            height, width = frames[0].shape[:2]
            cues = np.empty((height, CUES * width), np.float32)
            threads.run(cue_rows, height, cues.size, *map(_rows, frames), cues)
            return torch.from_numpy(cues).view(1, height, width, CUES)

        run(_BLANK, _BLANK, _BLANK)
        return run


class BlendCompiler(KernelCompiler):
    """For the stream's Blend."""

    def open(self, engine: bytes) -> Runner:
        from ros_weather_restore.backends.cpu.stream_kernels import blend_rows

        threads = RowThreads(self.threads)

        def run(frame: Tensor, previous: Tensor, controls: Tensor, weight: Tensor) -> Tensor:
            rows = _rows(frame)
            output = np.empty_like(rows)
            arguments = (rows, _rows(previous), controls[0].contiguous().numpy(), weight.item())
            threads.run(blend_rows, len(rows), rows.size, *arguments, output)
            return torch.from_numpy(output).view(frame.shape)

        run(_BLANK, _BLANK, torch.zeros(1, 4, 4, CONTROLS * BLOCK**2), torch.ones(1))
        return run


def _rows(frame: Tensor) -> Pixels:
    return np.ascontiguousarray(frame.numpy()).reshape(len(frame), -1)


KERNEL_COMPILERS: dict[type, type[KernelCompiler]] = {
    VeilRemover: VeilCompiler,
    Warp: WarpCompiler,
    Cues: CuesCompiler,
    Blend: BlendCompiler,
}
