"""A frame of a recording, and the stretch of it that is wanted."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.files import MediaError

OnError = Callable[[MediaError], None]
"""Told of a bad file or frame, which is skipped unless it raises."""


@dataclass(frozen=True)
class Frame:
    """An upright (H, W, 3) uint8 RGB picture, maybe read-only.

    `name` is the file's path inside its folder, or the frame's number in a video or a topic.
    `stamp` is for the Restorer, in seconds: a bag's header stamp, a video's time, and None for a
    still. `time` is seconds since the recording's start, the clock of `Stretch`. The rest is from
    bags: `camera_info` is the camera's latest, and `skipped` says why not to restore the frame.
    `bit_depth` is the significant bits of a 16-bit source, if they are known.
    """

    name: str
    rgb: Pixels
    stamp: float | None = None
    time: float | None = None
    topic: str = ""
    frame_id: str = ""
    camera_info: Any = None
    skipped: str = ""
    bit_depth: int = 0

    @property
    def place(self) -> str:
        """Where a person finds this frame."""
        name = f"{self.topic} frame {self.name}".lstrip() if self.name.isdecimal() else self.name
        return name if self.time is None else f"{name} at {self.time:.2f} s"

    def identity(self) -> dict[str, str | int | float]:
        """Return the keys that identify this frame in a report."""
        keys: dict[str, str | int | float] = {
            "frame": int(self.name) if self.name.isdecimal() else self.name
        }
        if self.time is not None:
            keys["time"] = round(self.time, 6)
        if self.topic and self.stamp is not None:
            keys |= {"topic": self.topic, "stamp": round(self.stamp, 6)}
        return keys


@dataclass(frozen=True)
class Stretch:
    """From `start` up to, but without, `end`; in seconds since the recording's start."""

    start: float = 0.0
    end: float = math.inf

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            raise MediaError(
                f"--start {self.start:g} to --end {self.end:g} is no stretch. Give seconds since "
                "the recording's start, the smaller first."
            )

    def __contains__(self, time: float) -> bool:
        return self.start <= time < self.end

    def overlaps(self, first: float, last: float) -> bool:
        """Whether any time from `first` to `last` is in the stretch."""
        return first < self.end and last >= self.start


WHOLE = Stretch()


def fail(error: MediaError) -> None:
    """Stop at a bad file or frame."""
    raise error
