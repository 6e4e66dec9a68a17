"""Time on a stream: intervals from stamps, and how fast smoothed values follow."""

import math

SMOOTHING_SECONDS = 0.3
JUMP_SECONDS = 2.0
USUAL_INTERVAL = 1 / 30


def share_after(seconds: float) -> float:
    """Return how far a smoothed value moves toward a new one in this time."""
    return 1 - math.e ** (-seconds / SMOOTHING_SECONDS)  # A power also takes a tensor.


class Clock:
    """Turns stamps into intervals, whatever the stamps do."""

    def __init__(self) -> None:
        self._stamp: float | None = None
        self._interval = USUAL_INTERVAL

    def elapsed(self, stamp: float) -> float:
        """Return the seconds since the last frame; infinity for the first, and after a jump.

        A stamp that is zero, repeats or steps back a little counts as the last good interval.
        """
        previous = self._stamp
        if previous is not None and (stamp == 0 or not math.isfinite(stamp)):
            return self._interval
        self._stamp = stamp
        if previous is None or not abs(stamp - previous) <= JUMP_SECONDS:
            return math.inf
        if stamp > previous:
            self._interval = stamp - previous
        return self._interval
