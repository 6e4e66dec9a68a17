"""Keep `weather/visibility` going when no frames come: an autopilot may take silence for good."""

import math
import threading
import time
from collections.abc import Callable

from ros_weather_restore.result import STALE_AFTER_S

# Checked this often, and repeated after as long a silence, the topic has at least 2.5 Hz.
BEAT_S = 0.2


class VisibilityHeartbeat:
    """Publishes each frame's visibility, repeats it while it is fresh, and then publishes 0."""

    def __init__(self, publish: Callable[[float], object]) -> None:
        self._publish, self._lock = publish, threading.Lock()
        self._value = 0.0
        self._measured = self._published = -math.inf

    def send(self, visibility: float, measured: float) -> None:
        """Publish a reading of the frame that arrived at the monotonic time `measured`."""
        with self._lock:
            self._value, self._measured, self._published = visibility, measured, time.monotonic()
            self._publish(visibility)

    def beat(self) -> None:
        """Publish unless a frame just has. Call it every BEAT_S."""
        with self._lock:
            now = time.monotonic()
            if now - self._published >= BEAT_S:
                self._publish(self._value if now - self._measured <= STALE_AFTER_S else 0.0)
