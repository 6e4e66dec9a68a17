"""The interface of a backend, and of the compilers behind it."""

import enum
from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from ros_weather_restore.imaging.pixels import Pixels

Box = tuple[int, int, int, int]
"""Top, left, height and width, in pixels."""

Runner = Callable[..., Tensor]
"""Runs one module on tensors, and returns a new tensor."""


class Pace(enum.Enum):
    """What the frame in hand may wait for."""

    STILL = enum.auto()  # for engines that serve every size, so that results repeat exactly
    STREAM = enum.auto()  # for loading a cached engine, but never for compiling
    PREPARING = enum.auto()  # for the engines of its own size


class Backend(Protocol):
    """Holds frames on a device and runs torch modules there."""

    device: torch.device
    pace: Pace
    has_spare_core: bool
    """A small network may run on another thread beside the frame's own work."""

    @property
    def name(self) -> str:
        """What is serving frames now."""

    @property
    def pending(self) -> dict[str, str]:
        """The modules in use that lack their engine, each with the reason."""

    def upload(self, rgb: Pixels) -> Tensor:
        """Return the (H, W, 3) uint8 frame on the device."""

    def download(self, frame: Tensor) -> Pixels:
        """Return the frame in host memory that no later call touches."""

    def view(self, frame: Tensor, box: Box, size: tuple[int, int]) -> Tensor:
        """Return `box` of the frame as uint8: sampled at twice `size`, then averaged down."""

    def load(self, module: nn.Module) -> Runner:
        """Return the fastest verified way to call `module`, which must be picklable."""

    def close(self) -> None:
        """Stop any compiling."""


class Compiler(Protocol):
    """Turns a module into an engine. It is pickled into the child process that does so."""

    @property
    def device(self) -> str:
        """Where its engines take their inputs."""

    @property
    def serves_any_size(self) -> bool:
        """It can build one engine for every frame size, from a module that allows that."""

    @property
    def gains_from_size(self) -> bool:
        """An engine for one size is faster still."""

    def identity(self) -> str:
        """Name all that an engine depends on here: precision, hardware and library versions."""

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        """Compile `module`, which like `inputs` is in float32 on the CPU."""

    def open(self, engine: bytes) -> Runner:
        """Load what `build` returned."""
