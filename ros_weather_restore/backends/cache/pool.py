"""Let several cameras call one engine."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterator

from torch import Tensor

from ros_weather_restore.backends.base import Compiler, Runner

# A call that lasts this long is taken to hang. A 1080p tile of the quality tier, our
# slowest call, takes about half of it on two cores.
PATIENCE_S = 1.0


class Turns:
    """Lets `parallel` cameras work at a time. The others wait, but never for one that hangs."""

    def __init__(self, parallel: int) -> None:
        self._parallel = parallel
        self._starts: list[float] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        """Wait for a turn, and give it back afterwards."""
        with self._changed:
            self._changed.wait_for(self._has_room, PATIENCE_S)
            self._starts.append(start := time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                self._starts.remove(start)
                self._changed.notify()

    def _has_room(self) -> bool:
        working = [start for start in self._starts if time.monotonic() - start < PATIENCE_S]
        return len(working) < self._parallel


class EnginePool:
    """Lends each call an idle instance of the engine, since an instance has scratch buffers.

    It opens up to `parallel` instances, as many as there are cores to run at once. More would
    only cost memory, so further calls wait their turn.
    """

    def __init__(self, compiler: Compiler, engine: bytes, parallel: int, first: Runner) -> None:
        """`first` is an open instance of the engine."""
        self._compiler, self._engine, self._turns = compiler, engine, Turns(parallel)
        self._idle: queue.SimpleQueue[Runner] = queue.SimpleQueue()
        self._idle.put(first)

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Run the engine."""
        with self._turns.take():
            try:
                instance = self._idle.get_nowait()
            except queue.Empty:
                instance = self._compiler.open(self._engine)
            try:
                return instance(*inputs)
            finally:
                self._idle.put(instance)
