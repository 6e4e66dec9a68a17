"""Record a GPU function as a CUDA graph for each steady set of shapes, and replay it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import torch
from torch import Tensor

from ros_weather_restore.backends.cache.selector import SIZES_KEPT, Steadiness, shapes_of
from ros_weather_restore.errors import BackendError

Function = Callable[..., tuple[Tensor, ...]]


@dataclass(frozen=True)
class _Recording:
    graph: "torch.cuda.CUDAGraph"
    function: Function  # keeps alive the memory that the graph uses
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


class Replay:
    """The recordings of one module. A function that cannot be recorded runs as it is."""

    def __init__(self) -> None:
        self._steadiness = Steadiness()
        self._recordings: dict[Hashable, _Recording | None] = {}

    def __call__(
        self, function: Function, variant: Hashable, inputs: tuple[Tensor, ...], now: bool
    ) -> tuple[Tensor, ...]:
        """Return outputs that the next call overwrites. With `now`, record on first sight."""
        shapes = shapes_of(inputs)
        key = (variant, shapes)
        if (self._steadiness.holds(shapes) or now) and key not in self._recordings:
            if len(self._recordings) >= SIZES_KEPT:
                del self._recordings[next(iter(self._recordings))]
            self._recordings[key] = _record(function, inputs)
        recording = self._recordings.get(key)
        if recording is None:
            return function(*inputs)
        for fixed, given in zip(recording.inputs, inputs, strict=True):
            fixed.copy_(given, non_blocking=True)
        recording.graph.replay()
        return recording.outputs


def _record(function: Function, inputs: tuple[Tensor, ...]) -> _Recording | None:
    fixed = [each.clone(memory_format=torch.contiguous_format) for each in inputs]
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    # The outer block restores the current stream, which a failed capture does not.
    with torch.cuda.stream(stream):
        function(*fixed)
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = function(*fixed)
        except (RuntimeError, BackendError):  # A user's model may read values back to the host.
            return None
    return _Recording(graph, function, fixed, outputs)
