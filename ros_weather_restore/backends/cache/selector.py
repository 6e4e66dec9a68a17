"""Call each module through the best engine that is ready, and request those that are not."""

import threading
from concurrent.futures import Future
from weakref import WeakValueDictionary

from torch import Tensor, nn

from ros_weather_restore.backends.base import Compiler, Runner
from ros_weather_restore.backends.cache.engines import EngineCache
from ros_weather_restore.backends.cache.request import BuildRequest
from ros_weather_restore.backends.reference import trait
from ros_weather_restore.backends.session import (
    Session,
    Shapes,
    WaitPolicy,
    current_session,
    shapes_of,
)

ANY_SIZE: Shapes = ()
"""Stands for the shapes of the engine that serves every frame size."""


class EngineSelector:
    """Finds one module's engine for the inputs in hand."""

    def __init__(self, cache: EngineCache, compiler: Compiler, module: nn.Module) -> None:
        self._cache, self._compiler, self._module = cache, compiler, module
        self._has_any_size = compiler.serves_any_size and trait(module, "any_size")
        # An engine for one frame size lives as long as a session keeps it; the others for good.
        self._engines: WeakValueDictionary[Shapes, Future[Runner]] = WeakValueDictionary()
        self._permanent: list[Future[Runner]] = []
        self._requesting = threading.Lock()

    def engine(self, inputs: tuple[Tensor, ...]) -> Runner | None:
        """Return the best engine that the session may wait for, or None for plain torch."""
        session, shapes = current_session(), shapes_of(inputs)
        candidates = []
        if self._wants_own_size(session, shapes):
            candidates.append(shapes)
        if self._has_any_size:
            candidates.append(ANY_SIZE)

        for key in candidates:
            future = self._engines.get(key) or self._request(key, inputs)
            if key == candidates[0]:
                session.wanted_engines[self] = type(self._module).__name__, future
            if key != ANY_SIZE:
                session.histories[self].keep(key, future)
            if session.wait is WaitPolicy.STREAM and not future.done():
                if key != ANY_SIZE and ANY_SIZE in self._engines:
                    continue
                if not self._is_worth_waiting_for():
                    break  # This engine is on its way, and building another would only delay it.
            if not future.exception():  # This waits for the build.
                return future.result()
        return None

    def _is_worth_waiting_for(self) -> bool:
        # A quick build takes about as long as plain torch takes over one or two whole frames.
        if trait(self._module, "fixed_size"):
            return False
        return self._compiler.has_portable_form(self._module)

    def _wants_own_size(self, session: Session, shapes: Shapes) -> bool:
        history = session.histories[self]
        steady = history.count(shapes)
        if not self._compiler.gains_from_size:
            return False
        if trait(self._module, "fixed_size") or session.wait is WaitPolicy.PREPARE:
            return True
        requested = shapes in self._engines
        if session.wait is WaitPolicy.STILL:
            return requested and not self._has_any_size
        has_no_engine = not history.kept and ANY_SIZE not in self._engines
        if requested or steady or has_no_engine:
            return True
        return not self._has_any_size and self._is_worth_waiting_for()

    def _request(self, key: Shapes, inputs: tuple[Tensor, ...]) -> "Future[Runner]":
        with self._requesting:
            if future := self._engines.get(key):  # Another camera has just asked.
                return future
            examples = [each.cpu().clone() for each in inputs]
            request = BuildRequest(self._compiler, self._module, examples, key == ANY_SIZE)
            future = self._engines[key] = self._cache.fetch(request)
            if key == ANY_SIZE or trait(self._module, "fixed_size"):
                self._permanent.append(future)
            return future
