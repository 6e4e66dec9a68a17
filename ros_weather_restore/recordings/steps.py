"""The pieces in which a job works through a recording, and what becomes of their frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.result import Result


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
