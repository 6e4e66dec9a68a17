"""Record a GPU function as a CUDA graph for each steady set of shapes, and replay it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ros_weather_restore.backends.session import WaitPolicy, current_session, shapes_of
from ros_weather_restore.errors import BackendError

Function = Callable[..., tuple[Tensor, ...]]

# Starting a capture waits for the whole device, which would spoil another thread's capture.
_capturing = threading.Lock()


@dataclass(frozen=True)
class _Recording:
    graph: "torch.cuda.CUDAGraph | None"  # None if the function cannot be recorded
    function: Function  # keeps alive the memory that the graph uses
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


class Replay:
    """The recordings of one module. A function that cannot be recorded runs as it is."""

    def __init__(self) -> None:
        self._recordings: WeakValueDictionary[Hashable, _Recording] = WeakValueDictionary()

    def __call__(
        self, function: Function, variant: Hashable, inputs: tuple[Tensor, ...]
    ) -> tuple[Tensor, ...]:
        """Return outputs that the next call overwrites. `variant` tells functions apart."""
        session, shapes = current_session(), shapes_of(inputs)
        history, key = session.histories[self], (variant, shapes)
        steady = history.count(shapes)
        recording = self._recordings.get(key)
        if recording is None and (steady or session.wait is WaitPolicy.PREPARE):
            recording = self._recordings[key] = _record(function, inputs)
        if recording is not None:
            history.keep(key, recording)
        if recording is None or recording.graph is None:
            return function(*inputs)
        for fixed, given in zip(recording.inputs, inputs, strict=True):
            fixed.copy_(given, non_blocking=True)
        recording.graph.replay()
        return recording.outputs


def _record(function: Function, inputs: tuple[Tensor, ...]) -> _Recording:
    fixed = [each.clone(memory_format=torch.contiguous_format) for each in inputs]
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    function(*fixed)  # On the default stream, in its turn: cameras share an engine's buffers.
    # The outer block restores the current stream, which a failed capture does not.
    with _capturing, torch.cuda.stream(stream):
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = function(*fixed)
        except (RuntimeError, BackendError):  # A user's model may read values back to the host.
            return _Recording(None, function, [], ())
    return _Recording(graph, function, fixed, outputs)
