"""Let several cameras call one engine at the same time."""

from torch import Tensor

from ros_weather_restore.backends.base import Compiler


class EnginePool:
    """Lends each call an idle instance of the engine, and opens another if all are busy.

    An instance has scratch buffers, so it serves one call at a time. A lock would make one
    camera wait for another's frame, and for ever if that hangs.
    """

    def __init__(self, compiler: Compiler, engine: bytes) -> None:
        self._compiler, self._engine = compiler, engine
        self._idle = [compiler.open(engine)]

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Run the engine."""
        try:
            instance = self._idle.pop()
        except IndexError:
            instance = self._compiler.open(self._engine)
        try:
            return instance(*inputs)
        finally:
            self._idle.append(instance)
