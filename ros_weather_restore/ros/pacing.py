"""Decide which frames to work on: the rate limit, the newest frame, and shedding."""

import math
import statistics
import threading
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")


class RateLimit:
    """Admits events at `hz` on average, despite half a period of jitter; 0 admits all."""

    def __init__(self, hz: float) -> None:
        self._period = 1 / hz if hz else 0.0
        self._due = -math.inf

    def admits(self, now: float) -> bool:
        """Return whether an event at `now` seconds may pass, and count it if so."""
        if now < self._due:
            return False
        self._due = max(self._due, now - self._period / 2) + self._period
        return True


class Newest(Generic[Item]):
    """A queue of one, in which a new item replaces the old."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: Item | None = None
        self._closed = False

    def put(self, item: Item) -> bool:
        """Store the item, and return whether it replaced one."""
        with self._changed:
            replaced, self._item = self._item is not None, item
            self._changed.notify()
        return replaced

    def take(self, timeout: float | None = None) -> Item | None:
        """Wait for an item. Returns None on timeout, and once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None or self._closed, timeout)
            item, self._item = self._item, None
        return None if self._closed else item

    def close(self) -> None:
        """End every wait, now and later."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()


class Shedder:
    """Stops restoring when most recent frames overran the budget, until a trial fits it again."""

    WINDOW = 5
    """The cost is the median of this many restorations."""
    HEADROOM = 0.8
    """One trial within this fraction of the budget ends the shedding."""
    NARROW_FITS = 3
    """This many trials in a row that fit without headroom also end the shedding."""
    MIN_PAUSE_S, MAX_PAUSE_S = 1.0, 10.0

    def __init__(self, budget: float) -> None:
        self.shedding = False
        self.cost = 0.0
        self._budget = budget
        self._recent = deque([0.0] * self.WINDOW, maxlen=self.WINDOW)
        self._fits = 0
        self._next_trial = 0.0

    def record(self, seconds: float, now: float) -> None:
        """Take the time that one restoration needed."""
        if self.shedding:  # Trials are seconds apart, so only the latest counts.
            self._recent.extend([seconds] * self.WINDOW)
        else:
            self._recent.append(seconds)
        self.cost = statistics.median(self._recent)
        self._fits = self._fits + 1 if seconds <= self._budget else 0
        limit = self._budget
        if self.shedding and self._fits < self.NARROW_FITS:
            limit *= self.HEADROOM
        self.shedding = self.cost > limit
        # Trials use at most a fifth of the time, on a computer that is already too busy.
        self._next_trial = now + min(max(4 * seconds, self.MIN_PAUSE_S), self.MAX_PAUSE_S)

    def wants_trial(self, now: float) -> bool:
        """Return whether to time a restoration in the background."""
        return self.shedding and now >= self._next_trial
