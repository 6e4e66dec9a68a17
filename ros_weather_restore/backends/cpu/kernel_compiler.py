"""The Numba kernels behind the compilers' interface. Only making a portable form imports Numba."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.cpu import machine_code
from ros_weather_restore.backends.cpu.portable_forms import PortableForm, portable_file, read_form
from ros_weather_restore.backends.cpu.row_threads import RowThreads
from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.imaging.alignment import by_block
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.dehazer import VeilRemover
from ros_weather_restore.networks.restraint import BLOCK, BlockChange, Undo
from ros_weather_restore.networks.stream import CUES, Blend, Cues, Warp

OverRows = Callable[..., None]
"""Calls the kernel on all rows. It takes the kernel's arguments but `first` and `end`."""


@dataclass(frozen=True)
class KernelCompiler:
    """Its engine is a kernel's machine code. A subclass names the kernel, and feeds it."""

    threads: int
    device: str = "cpu"
    serves_any_size: bool = True
    gains_from_size: bool = False

    def kernel(self) -> Any:
        """Import the kernel. Its last two arguments are a range of the rows of its first."""
        raise NotImplementedError

    def run(self, over_rows: OverRows, *inputs: Any) -> Tensor:
        """Return what the kernel's torch module returns for `inputs`."""
        raise NotImplementedError

    def identity(self) -> str:
        return machine_code.processor()

    def portable_file(self, module: nn.Module) -> Path:
        """Return where the kernel's portable form is shipped, if it is."""
        return portable_file(module, type(self))

    def export(self, module: nn.Module, inputs: Sequence[Tensor]) -> PortableForm:
        """Make the kernel's portable form, for the types that `run` gives it."""
        from ros_weather_restore.backends.cpu.jit import bitcode

        arguments: list[object] = []
        self.run(lambda *given: arguments.extend(given), *inputs)
        return {"kernel.bc": bitcode(self.kernel(), [*arguments, 0, 0])}

    def has_portable_form(self, module: nn.Module) -> bool:
        return self.portable_file(module).is_file()

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        if self.has_portable_form(module):
            form = read_form(self.portable_file(module))
        else:
            form = self.export(module, inputs)
        return machine_code.assemble(form["kernel.bc"])

    def open(self, engine: bytes) -> Runner:
        kernel, threads = machine_code.load(engine), RowThreads(self.threads)

        def over_rows(frame: Pixels, *others: object) -> None:
            threads.run(kernel, len(frame), frame.size, frame, *others)

        return functools.partial(self.run, over_rows)


class VeilCompiler(KernelCompiler):
    """For the VeilRemover."""

    def kernel(self) -> Any:
        from ros_weather_restore.backends.cpu.veil_kernel import remove_veil_rows

        return remove_veil_rows

    def run(self, over_rows: OverRows, *inputs: Tensor) -> Tensor:
        frame, maps, curves, weight = inputs
        rows = _rows(frame)
        output = np.empty_like(rows)
        small = (np.ascontiguousarray(each.numpy()[0]) for each in (maps, curves))
        over_rows(rows, *small, weight.item(), output)
        return torch.from_numpy(output).reshape(frame.shape)


class WarpCompiler(KernelCompiler):
    """For the stream's Warp."""

    def kernel(self) -> Any:
        from ros_weather_restore.backends.cpu.warp_kernel import warp_rows

        return warp_rows

    def run(self, over_rows: OverRows, *inputs: Tensor) -> Tensor:
        frame, last, motion = inputs
        require_finite(np.isfinite(motion.numpy()).all())  # The kernel trusts its shifts.
        height, width = frame.shape[:2]
        sides = np.array([width, height], np.float32)[:, None, None]
        shifts = by_block(motion[:, :2], height, width).numpy()[0] * sides
        output = np.empty((height, 3 * width), np.uint8)
        over_rows(_rows(last), np.ascontiguousarray(shifts), output)
        previous, same_scene = torch.from_numpy(output).view(frame.shape), motion[0, 2, 0, 0]
        if same_scene == 1:
            return previous
        return to_bytes(frame.float().lerp(previous.float(), same_scene))


class CuesCompiler(KernelCompiler):
    """For the stream's Cues."""

    def kernel(self) -> Any:
        from ros_weather_restore.backends.cpu.stream_kernels import cue_rows

        return cue_rows

    def run(self, over_rows: OverRows, *inputs: Tensor) -> Tensor:
        height, width = inputs[0].shape[:2]
        cues = np.empty((height, CUES * width), np.float32)
        over_rows(*map(_rows, inputs), cues)
        return torch.from_numpy(cues).view(1, height, width, CUES)


class BlendCompiler(KernelCompiler):
    """For the stream's Blend."""

    def kernel(self) -> Any:
        from ros_weather_restore.backends.cpu.stream_kernels import blend_rows

        return blend_rows

    def run(self, over_rows: OverRows, *inputs: Tensor) -> Tensor:
        frame, previous, controls, weight = inputs
        rows = _rows(frame)
        output = np.empty_like(rows)
        over_rows(rows, _rows(previous), controls[0].contiguous().numpy(), weight.item(), output)
        return torch.from_numpy(output).view(frame.shape)


class BlockChangeCompiler(KernelCompiler):
    """For the stream's BlockChange."""

    def kernel(self) -> Any:
        from ros_weather_restore.backends.cpu.stream_kernels import change_rows

        return change_rows

    def run(self, over_rows: OverRows, *inputs: Tensor) -> Tensor:
        height, width = inputs[0].shape[:2]
        change = np.empty((height // BLOCK, width // BLOCK), np.float32)
        over_rows(change, *map(_rows, inputs))
        return torch.from_numpy(change)[None, None]


class UndoCompiler(KernelCompiler):
    """For the stream's Undo."""

    def kernel(self) -> Any:
        from ros_weather_restore.backends.cpu.stream_kernels import undo_rows

        return undo_rows

    def run(self, over_rows: OverRows, *inputs: Tensor) -> Tensor:
        frame, restored, shares = inputs
        rows = _rows(frame)
        output = np.empty_like(rows)
        over_rows(rows, _rows(restored), shares[0, 0].contiguous().numpy(), output)
        return torch.from_numpy(output).view(frame.shape)


def _rows(frame: Tensor) -> Pixels:
    return np.ascontiguousarray(frame.numpy()).reshape(len(frame), -1)


KERNEL_COMPILERS: dict[type, type[KernelCompiler]] = {
    VeilRemover: VeilCompiler,
    Warp: WarpCompiler,
    Cues: CuesCompiler,
    Blend: BlendCompiler,
    BlockChange: BlockChangeCompiler,
    Undo: UndoCompiler,
}
