"""Call each module through the best engine that is ready, and order those that are not."""

import weakref
from concurrent.futures import Future

from torch import Tensor, nn

from ros_weather_restore.backends.base import Compiler, Pace, Runner
from ros_weather_restore.backends.cache.engines import Engines, Order
from ros_weather_restore.backends.reference import trait

Shapes = tuple[tuple[int, ...], ...]
# A size earns an engine of its own by coming this many times running.
STEADY_AFTER = 3
SIZES_KEPT = 3


def shapes_of(inputs: tuple[Tensor, ...]) -> Shapes:
    """Return what tells one engine of a module from another."""
    return tuple(tuple(each.shape) for each in inputs)


class Steadiness:
    """Counts how often the same shapes have come in a row."""

    def __init__(self) -> None:
        self._shapes: Shapes = ()
        self._count = 0

    def holds(self, shapes: Shapes) -> bool:
        """Count this call, and say whether its shapes are steady."""
        self._count = self._count + 1 if shapes == self._shapes else 1
        self._shapes = shapes
        return self._count >= STEADY_AFTER


class Tuning:
    """What the backends share: the engines, and which modules still lack theirs."""

    def __init__(self, may_build: bool) -> None:
        self.pace = Pace.STILL
        self.engines = Engines(may_build)
        self.latest: dict[nn.Module, Future[Runner]] = {}
        weakref.finalize(self, self.engines.close, wait=False).atexit = False

    @property
    def pending(self) -> dict[str, str]:
        """The modules in use that lack their engine, each with the reason."""
        return {
            type(module).__name__: str(future.exception()) if future.done() else "compiling"
            for module, future in list(self.latest.items())
            if not future.done() or (not future.cancelled() and future.exception())
        }

    def close(self) -> None:
        """Stop any compiling."""
        self.engines.close()


class Tuned:
    """Finds one module's engine for the inputs in hand."""

    def __init__(self, tuning: Tuning, compiler: Compiler, module: nn.Module) -> None:
        self._tuning, self._compiler, self._module = tuning, compiler, module
        self._fixed = trait(module, "fixed_size")
        self._general = compiler.serves_any_size and trait(module, "any_size")
        self._steadiness = Steadiness()
        self._engines: dict[Shapes | None, Future[Runner]] = {}

    def engine(self, inputs: tuple[Tensor, ...]) -> Runner | None:
        """Return the best engine that the pace allows waiting for, if there is one."""
        pace, shapes = self._tuning.pace, shapes_of(inputs)
        ordered, steady = shapes in self._engines, self._steadiness.holds(shapes)
        worthwhile = {
            Pace.STILL: ordered and not self._general,
            Pace.STREAM: ordered or steady or not self._engines,
            Pace.PREPARING: True,
        }
        sized = self._compiler.gains_from_size and (self._fixed or worthwhile[pace])
        wanted = [shapes] * sized + [None] * self._general
        for best_first, key in enumerate(wanted):
            future = self._engines.get(key) or self._order(key, inputs)
            if not best_first:
                self._tuning.latest[self._module] = future
            if pace is Pace.STREAM:
                self._tuning.engines.wait_unless_building(future)
            if (future.done() or pace is not Pace.STREAM) and not future.exception():
                return future.result()
            if key is not None and None not in self._engines and not future.done():
                break  # The engine for this size is on its way; another would only delay it.
        return None

    def _order(self, key: Shapes | None, inputs: tuple[Tensor, ...]) -> "Future[Runner]":
        sizes = [each for each in self._engines if each is not None]
        if key is not None and len(sizes) >= SIZES_KEPT:
            self._engines.pop(sizes[0]).cancel()
        examples = [each.cpu().clone() for each in inputs]
        order = Order(self._compiler, self._module, examples, any_size=key is None)
        self._engines[key] = self._tuning.engines.request(order)
        return self._engines[key]
