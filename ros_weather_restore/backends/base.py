"""The interface of a backend, and of the compilers behind it."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Protocol

import torch
from torch import Tensor, nn

from ros_weather_restore.imaging.pixels import Pixels

Box = tuple[int, int, int, int]
"""Top, left, height and width, in pixels."""

Runner = Callable[..., Tensor]
"""Runs one module on tensors, and returns a new tensor."""


def finished(output: Tensor) -> "Future[Tensor]":
    """Return a future that already holds `output`."""
    future: Future[Tensor] = Future()
    future.set_result(output)
    return future


class Backend(Protocol):
    """Holds frames on a device and runs torch modules there, for any number of threads at once.

    Whatever belongs to one stream or one frame goes in `session.current_session()`.
    """

    device: torch.device
    records: bool
    """It gains from running a frame's stages `together`."""

    @property
    def name(self) -> str:
        """What has served the frame in hand."""

    def upload(self, rgb: Pixels) -> Tensor:
        """Return the (H, W, 3) uint8 frame on the device."""

    def download(self, frame: Tensor) -> Pixels:
        """Return the frame in host memory that no later call touches."""

    def view(self, frame: Tensor, box: Box, size: tuple[int, int]) -> Tensor:
        """Return `box` of the frame as uint8: sampled at twice `size`, then averaged down."""

    def load(self, module: nn.Module) -> Runner:
        """Return the fastest verified way to call `module`, which must be picklable."""

    def start(self, run: Runner, view: Tensor) -> "Future[Tensor]":
        """Run a small network beside the frame's own work."""

    def turn(self) -> AbstractContextManager[None]:
        """Wait until a frame's stages need not compete with another camera's."""

    def together(
        self, key: Hashable, function: Callable[..., tuple[Tensor, ...]], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        """Return `function(*inputs)`, which is the same work whenever `key` is the same."""

    def close(self) -> None:
        """Stop any compiling."""


class Compiler(Protocol):
    """Turns a module into an engine. It is pickled, if a child process is to do so."""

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

    def has_portable_form(self, module: nn.Module) -> bool:
        """Return whether the module is shipped half compiled, so that `build` is quick."""

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        """Compile `module`, which like `inputs` is in float32 on the CPU."""

    def open(self, engine: bytes) -> Runner:
        """Load what `build` returned. One thread at a time calls each Runner."""
