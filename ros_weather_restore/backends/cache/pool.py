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
    """Lets `parallel` cameras work at a time, in the order in which they ask.

    Nobody waits for a camera that has been at work for over `patience` seconds, since it may hang.
    """

    def __init__(self, parallel: int, patience: float) -> None:
        self._parallel, self._patience = parallel, patience
        self._starts: list[float] = []
        self._waiting: list[object] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        """Wait for a turn, and give it back afterwards."""
        with self._changed:
            self._waiting.append(ticket := object())
            try:
                while (seconds := self._until_room()) > 0 or self._waiting[0] is not ticket:
                    self._changed.wait(seconds or None)
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            self._starts.append(start := time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                self._starts.remove(start)
                self._changed.notify_all()

    def _until_room(self) -> float:
        """Return the longest that it can be until there is room for one more."""
        if len(self._starts) < self._parallel:
            return 0
        return max(0, self._starts[-self._parallel] + self._patience - time.monotonic())


class EnginePool:
    """Lends each call an idle instance of the engine, since an instance has scratch buffers.

    It opens up to `parallel` instances, as many as there are cores to run at once. More would
    only cost memory, so further calls wait their turn.
    """

    def __init__(self, compiler: Compiler, engine: bytes, parallel: int, first: Runner) -> None:
        """`first` is an open instance of the engine."""
        self._compiler, self._engine = compiler, engine
        self._turns = Turns(parallel, PATIENCE_S)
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
