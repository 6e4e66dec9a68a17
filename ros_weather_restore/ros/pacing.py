"""Decide which frames to work on: the rate limit, the newest frame, and shedding."""

import math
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
    """Stops restoring when it keeps taking more than `limit` seconds, until a trial fits again.

    It is slow to change its mind, so that the output does not flip between restored and raw.
    """

    WINDOW, OVERRUNS = 10, 3
    """This many overruns among the last restorations begin the shedding."""
    HEADROOM = 0.8
    """One trial within this fraction of the limit ends it."""
    NARROW_FITS = 3
    """This many trials in a row that fit without headroom also end it."""
    MIN_PAUSE_S, MAX_PAUSE_S = 1.0, 10.0

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.shedding = False
        self.cost = 0.0
        """The seconds of the latest restoration that overran."""
        self._overruns: deque[bool] = deque(maxlen=self.WINDOW)
        self._fits = 0
        self._next_trial = 0.0

    def record(self, seconds: float, now: float) -> None:
        """Take the time that one restoration needed."""
        overran = seconds > self.limit
        if overran:
            self.cost, self._fits = seconds, 0
        else:
            self._fits += 1
        if not self.shedding:
            self._overruns.append(overran)
            self.shedding = sum(self._overruns) >= self.OVERRUNS
        elif seconds <= self.HEADROOM * self.limit or self._fits >= self.NARROW_FITS:
            self.shedding = False
            self._overruns.clear()
        # Trials use at most a fifth of the time, on a computer that is already too busy.
        self._next_trial = now + min(max(4 * seconds, self.MIN_PAUSE_S), self.MAX_PAUSE_S)

    def wants_trial(self, now: float) -> bool:
        """Return whether to time a restoration in the background."""
        return self.shedding and now >= self._next_trial
