"""One caller's side of a backend. All that is per stream or per frame lives here.

A backend and its engines hold none of it, so any number of cameras can share them.
"""

import enum
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from torch import Tensor

from ros_weather_restore.backends.base import Runner

Shapes = tuple[tuple[int, ...], ...]

# A size earns an engine of its own by coming this many times in a row.
STEADY_AFTER = 3
# Each size's engine has buffers of its own, so a stream keeps only its latest few.
SIZES_KEPT = 3


class WaitPolicy(enum.Enum):
    """Which engines the frame in hand waits for."""

    STILL = enum.auto()  # those that serve every size, so that results repeat exactly
    STREAM = enum.auto()  # those that are cached, and full-size ones that compile in a moment
    PREPARE = enum.auto()  # those of its own size


def shapes_of(inputs: Sequence[Tensor]) -> Shapes:
    """Return what tells one engine of a module from another."""
    return tuple(tuple(each.shape) for each in inputs)


class ShapeHistory:
    """The shapes that one stream has given one module, and what was made for the latest few."""

    def __init__(self) -> None:
        self.kept: dict[Hashable, object] = {}
        self._shapes: Shapes = ()
        self._repeats = 0

    def count(self, shapes: Shapes) -> bool:
        """Count a call, and return whether its shapes are steady."""
        self._repeats = self._repeats + 1 if shapes == self._shapes else 1
        self._shapes = shapes
        return self._repeats >= STEADY_AFTER

    def keep(self, key: Hashable, made: object) -> None:
        """Keep an engine or a CUDA graph alive. The backend refers to them only weakly."""
        self.kept[key] = made
        if len(self.kept) > SIZES_KEPT:
            del self.kept[next(iter(self.kept))]


class Session:
    """Call a backend, and the modules that it has loaded, inside `with session.frame(...)`."""

    def __init__(self) -> None:
        self.histories: defaultdict[object, ShapeHistory] = defaultdict(ShapeHistory)
        self.wanted_engines: dict[object, tuple[str, Future[Runner]]] = {}
        """For each module in use, its name and the best engine for its latest call."""
        self.recordings: dict[Hashable, Any] = {}
        """On a GPU: the CUDA graphs of this stream's sets of stages."""
        self.recorded_engines: list[object] | None = None
        """On a GPU, inside such a set: the engine of each module that has run, or None."""
        self._start_frame(WaitPolicy.STILL)

    @contextmanager
    def frame(self, wait: WaitPolicy) -> Iterator[None]:
        """Make this the calling thread's session for one frame."""
        self._start_frame(wait)
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @property
    def pending(self) -> dict[str, str]:
        """The modules in use that lack their engine, each with the reason."""
        reasons = {}
        for name, engine in list(self.wanted_engines.values()):
            if not engine.done():
                reasons[name] = "compiling"
            elif error := engine.exception():
                reasons[name] = str(error)
        return reasons

    def _start_frame(self, wait: WaitPolicy) -> None:
        self.wait = wait
        self.used_torch = False
        """On a GPU: a module of this frame ran without its TensorRT engine."""
        self.finite: Tensor | None = None
        """On a GPU: whether this frame's outputs were all finite. It is read with the picture."""


_current: ContextVar[Session] = ContextVar("session")


def current_session() -> Session:
    """Return the calling thread's session. Outside any, each call is a still with no past."""
    return _current.get(None) or Session()
