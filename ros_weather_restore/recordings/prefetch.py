"""Read, restore and write at the same time, with a few frames in memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.steps import Outcome, Step

T = TypeVar("T")

# Enough to even out the cost of key frames. Each 1080p frame in waiting holds up to 15 MB.
AHEAD = 3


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
