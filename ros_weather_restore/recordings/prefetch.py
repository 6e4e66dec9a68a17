"""Read, restore and write at the same time, with a few frames in memory."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from ros_weather_restore.errors import BackendError, StageError
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame, OnError
from ros_weather_restore.result import Result

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

T = TypeVar("T")

AHEAD = 3


@dataclass(frozen=True)
class Outcome:
    """What became of a frame, how long the Restorer took, and whether a stage `failed` on it."""

    frame: Frame
    result: Result
    milliseconds: float
    failed: bool = False

    def status(self) -> dict[str, Any]:
        """Return the keys of `weather/status`. Nothing is dropped offline."""
        return self.result.status(dropped=0, latency_ms=self.milliseconds)


@dataclass(frozen=True)
class Step:
    """A piece of a recording: `copy` writes what is kept as it is, and `write` a frame's outcome.

    `done` is the progress up to here, in the units of the job.
    """

    done: float
    frame: Frame | None = None
    write: Callable[[Outcome], None] | None = None
    copy: Callable[[], None] | None = None

    def finish(self, outcome: Outcome | None) -> None:
        """Write this piece of the output."""
        if self.copy:
            self.copy()
        if self.write and outcome:
            self.write(outcome)


class Streams:
    """Restores the frames of any number of cameras, each with its own Restorer and history."""

    def __init__(self, restorer: "Restorer", on_error: OnError) -> None:
        self._first, self._on_error = restorer, on_error
        self._restorers: dict[str, Restorer] = {}
        self._prepared: set[tuple[str, int, int]] = set()

    def __call__(self, frame: Frame) -> Outcome:
        """Restore a frame. If a stage fails on it, it is reported and kept as it is."""
        if frame.skipped:
            return Outcome(frame, Result.unmeasured(frame.rgb, frame.skipped), 0.0)
        restorer = self._restorer_for(frame)
        began = time.perf_counter()
        try:
            result = restorer(frame.rgb, stamp=frame.stamp)
        except StageError as error:
            self._on_error(MediaError(f"{frame.place} is kept as it was: {error}"))
            return Outcome(frame, Result.unmeasured(frame.rgb, str(error)), 0.0, failed=True)
        return Outcome(frame, result, 1000 * (time.perf_counter() - began))

    def close(self) -> None:
        """Close the Restorers made here, which are all but the one given."""
        for restorer in self._restorers.values():
            if restorer is not self._first:
                restorer.close()

    def _restorer_for(self, frame: Frame) -> "Restorer":
        if frame.topic not in self._restorers:
            first = self._first
            new = type(first)(**first.settings.as_dict()) if self._restorers else first
            self._restorers[frame.topic] = new
        restorer = self._restorers[frame.topic]
        height, width = frame.rgb.shape[:2]
        if frame.stamp is not None and (frame.topic, width, height) not in self._prepared:
            self._prepared.add((frame.topic, width, height))
            # Without its engines the Restorer is only slower, and `pending` says why.
            with suppress(BackendError, StageError):
                restorer.prepare(width, height)
        return restorer


def overlapped(
    steps: Iterable[Step], restore: Callable[[Frame], Outcome]
) -> Generator[tuple[Step, Outcome | None], None, None]:
    """Yield each step with its outcome, reading in one thread and restoring in another."""
    with closing(ahead(steps)) as read:
        yield from ahead((step, restore(step.frame) if step.frame else None) for step in read)


def ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """Yield `items`, none of them None, while a thread works on the next few."""
    iterator, thread = iter(items), ThreadPoolExecutor(1)

    def advance() -> T | None:
        return next(iterator, None)

    try:
        waiting = deque(thread.submit(advance) for _ in range(AHEAD))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(advance))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
