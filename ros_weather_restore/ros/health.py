"""Count frames and remember faults, for /diagnostics and the log. Safe from any thread."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable

import numpy as np

from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.messages.topics import ERROR, OK
from ros_weather_restore.result import Result

FAULT_SHOWN_S = 3.0
LOG_EVERY_S = 10.0
DROPS = ("bad", "superseded", "rate_limited", "undecoded", "lost")
COUNTS = ("received", "published", "restored", *DROPS)


class Health:
    """The node's counters, and the faults of the last few seconds."""

    def __init__(self, log: Callable[[int, str], object]) -> None:
        """`log` takes a diagnostic level and a line."""
        self.last_frame = -math.inf
        self._log = log
        self._lock = threading.Lock()
        self._counts = Counter(dict.fromkeys(COUNTS, 0))
        self._reports = deque([(time.monotonic(), self._counts.copy())], maxlen=3)
        self._notes: dict[str, object] = {}
        self._latencies_ms: deque[float] = deque(maxlen=150)
        self._restorer_ms: deque[float] = deque(maxlen=150)
        self._faults: dict[str, tuple[float, int, str]] = {}
        self._logged: dict[tuple[str, int], float] = {}

    @property
    def dropped(self) -> int:
        """The frames that the camera sent and we did not, since the start."""
        return sum(self._counts[name] for name in DROPS)

    def count(self, name: str, frames: int = 1) -> None:
        """Add to one of COUNTS."""
        with self._lock:
            self._counts[name] += frames
            if name == "received":
                self.last_frame = time.monotonic()

    def total(self, name: str) -> int:
        """Return one of COUNTS, since the start."""
        return self._counts[name]

    def lately(self) -> Counter[str]:
        """Return the counts of the last few seconds."""
        with self._lock:
            return self._counts - self._reports[0][1]

    def bad_frame(self, error: Exception) -> None:
        """Count a frame that cannot go out, and say why."""
        cause = error if isinstance(error, WeatherRestoreError) else repr(error)
        self.count("bad")
        self.fault("bad", ERROR, f"{self._notes['subscribed']}: {cause}")

    def note(self, key: str, value: object, message: str = "") -> None:
        """Show a fact among the figures, and log `message` when it changes."""
        with self._lock:
            changed, self._notes[key] = self._notes.get(key) != value, value
        if changed and message:
            self._log(OK, message)

    def published(self, result: Result, latency_ms: float) -> None:
        """Count a frame that went out."""
        with self._lock:
            self._counts.update(published=1, restored=int(bool(result.applied)))
            self._latencies_ms.append(latency_ms)
            if result.measured:
                self._restorer_ms.append(sum(result.milliseconds.values()))

    def fault(self, kind: str, level: int, message: str, *, log: bool = True) -> None:
        """Show a fault for the next few seconds, and log it unless its kind was just logged."""
        now = time.monotonic()
        with self._lock:
            self._faults[kind] = (now, level, message)
            log = log and now - self._logged.get((kind, level), -math.inf) >= LOG_EVERY_S
            if log:
                self._logged[kind, level] = now
        if log:
            self._log(level, message)

    def shows(self, kind: str) -> bool:
        """Return whether a fault of this kind is current."""
        with self._lock:
            since = time.monotonic() - FAULT_SHOWN_S
            return kind in self._faults and self._faults[kind][0] > since

    def clear(self, kind: str) -> None:
        """Stop showing a fault that is known to be over."""
        with self._lock:
            self._faults.pop(kind, None)

    def summary(self) -> tuple[int, str]:
        """Return the worst current level, and every current fault, worst first."""
        since = time.monotonic() - FAULT_SHOWN_S
        with self._lock:
            faults = [(level, text) for when, level, text in self._faults.values() if when > since]
        faults.sort(reverse=True)
        return (faults[0][0], "; ".join(text for _, text in faults)) if faults else (OK, "ok")

    def figures(self) -> dict[str, object]:
        """Return the totals, the rates since the last call, and recent latency."""
        now = time.monotonic()
        with self._lock:
            (then, before), counts = self._reports[-1], self._counts.copy()
            self._reports.append((now, counts))
            notes = self._notes.copy()
            latencies, restoring = [*self._latencies_ms] or [0.0], [*self._restorer_ms] or [0.0]
        rates = {f"{n}_hz": round((counts[n] - before[n]) / (now - then), 1) for n in COUNTS[:3]}
        median, worst = np.percentile(latencies, [50, 99]).round(2).tolist()
        return {
            **rates,
            **counts,
            "dropped": sum(counts[name] for name in DROPS),
            "latency_median_ms": median,
            "latency_p99_ms": worst,
            "restorer_median_ms": round(float(np.median(restoring)), 2),
            **notes,
        }
