"""Let several cameras call one engine."""

import queue

from torch import Tensor

from ros_weather_restore.backends.base import Compiler, Runner

# An instance that is busy for this long is taken to hang. A 1080p tile of the quality tier, our
# slowest call, takes about half of it on two cores.
PATIENCE_S = 1.0


class EnginePool:
    """Lends each call an idle instance of the engine, since an instance has scratch buffers.

    It opens up to `parallel` instances, as many as there are cores to run at once. More would
    only cost memory, so further calls wait their turn; but never for one that hangs.
    """

    def __init__(self, compiler: Compiler, engine: bytes, parallel: int, first: Runner) -> None:
        """`first` is an open instance of the engine."""
        self._compiler, self._engine, self._parallel = compiler, engine, parallel
        self._opened = 1
        self._idle: queue.SimpleQueue[Runner] = queue.SimpleQueue()
        self._idle.put(first)

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Run the engine."""
        try:
            instance = self._idle.get(block=self._opened >= self._parallel, timeout=PATIENCE_S)
        except queue.Empty:
            self._opened += 1
            instance = self._compiler.open(self._engine)
        try:
            return instance(*inputs)
        finally:
            self._idle.put(instance)
