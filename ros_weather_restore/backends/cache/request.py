"""What is to be built: its name in the cache, and building it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Compiler, Runner
from ros_weather_restore.backends.cache import fingerprint
from ros_weather_restore.backends.probes import probes
from ros_weather_restore.backends.reference import trait, verify
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.weights import digest
from ros_weather_restore.system.paths import cache_folder


@dataclass(frozen=True)
class BuildRequest:
    """One engine: for the shapes of `inputs`, or with `any_size` for every frame size."""

    compiler: Compiler
    module: nn.Module
    inputs: Sequence[Tensor]
    any_size: bool

    def path(self) -> Path:
        """Return the engine's file, named by what it computes, and by how and for what machine."""
        key = fingerprint.short_hash(
            fingerprint.architecture(self.module),
            repr(self.module),  # This has the options of torch's own layers.
            digest(self.module.state_dict()),
            "any" if self.any_size else [(each.shape, each.dtype) for each in self.inputs],
            fingerprint.code(type(self.compiler)),
            self.compiler.identity(),
            torch.__version__,
        )
        return cache_folder() / f"{type(self.module).__name__}-{key}.engine"

    def build(self) -> tuple[bytes, Runner]:
        """Return the engine, and an instance of it whose output has matched the reference."""
        compiler, module = self.compiler, self.module
        inputs = probes(module, self.inputs)
        engine = compiler.build(module, inputs, self.any_size)
        instance = compiler.open(engine)
        output = instance(*(each.to(compiler.device) for each in inputs))
        if output.is_floating_point() and trait(module, "returns_frame"):
            output = to_bytes(output.float())
        verify(module, inputs, output)
        return engine, instance
