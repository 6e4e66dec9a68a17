"""The Numba kernels behind the compilers' interface. Numba caches the machine code itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.cpu.row_threads import RowThreads
from ros_weather_restore.networks.particles import SIZE_MULTIPLE, ParticleRemover
from ros_weather_restore.networks.veil_maps import MAP_CHANNELS, THUMBNAIL


@dataclass(frozen=True)
class KernelCompiler:
    """Its engine holds the weights, and records that the kernels compiled and matched torch.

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
        return safetensors.torch.save(module.state_dict())


class VeilCompiler(KernelCompiler):
    """For the VeilRemover."""

    def open(self, engine: bytes) -> Runner:
        from ros_weather_restore.backends.cpu.veil_kernel import remove_veil_rows

        threads = RowThreads(self.threads)

        def run(frame: Tensor, maps: Tensor, weight: Tensor) -> Tensor:
            rows = np.ascontiguousarray(frame.numpy()).reshape(len(frame), -1)
            output = np.empty_like(rows)
            arguments = (rows, np.ascontiguousarray(maps.numpy()[0]), weight.item(), output)
            threads.run(remove_veil_rows, len(rows), rows.size, *arguments)
            return torch.from_numpy(output).reshape(frame.shape)

        maps = torch.ones(1, MAP_CHANNELS, *THUMBNAIL)
        run(torch.zeros(1, 1, 3, dtype=torch.uint8), maps, torch.ones(1))
        return run


class ParticleCompiler(KernelCompiler):
    """For the fast tier's ParticleRemover."""

    def open(self, engine: bytes) -> Runner:
        from ros_weather_restore.backends.cpu.particle_kernel import ParticleKernel

        remover = ParticleRemover("fast").requires_grad_(False)
        remover.load_state_dict(safetensors.torch.load(engine))
        run = ParticleKernel(remover, RowThreads(self.threads))
        run(torch.zeros(SIZE_MULTIPLE, SIZE_MULTIPLE, 3, dtype=torch.uint8), torch.ones(1))
        return run
