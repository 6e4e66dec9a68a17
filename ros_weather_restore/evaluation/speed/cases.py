"""What is timed, and what a timing holds."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.synthesis.scenes import clip, in_weather, swaying

# A frame counts only if exactly these stages ran on it.
EXPECTED = {"clear": (), "haze": ("haze",), "rain": ("rain", "haze"), "snow": ("snow", "haze")}
FRAME_RATE = 30
WARM_UP = 8
FEWEST_FRAMES = 5


@dataclass(frozen=True)
class Case:
    """One row's weather, (width, height), and keywords for the Restorer."""

    weather: str
    size: tuple[int, int]
    settings: dict[str, object]

    def frames(self) -> list[Pixels]:
        """Return a few frames. Rain and snow are drawn at this size, and over a veil."""
        (scene,) = clip("haze" if self.weather == "haze" else "clear", self.size)
        if self.weather in ("clear", "haze"):
            return [scene]
        veiled = add_weather(scene, "haze", 0.5)
        return in_weather(swaying(veiled, 6), self.weather, 0.55)


@dataclass(frozen=True)
class Timing:
    """The milliseconds of the frames that count, out of `frames`."""

    milliseconds: Sequence[float]
    frames: int
    notes: str = ""
    peak_mb: float | None = None
    start_s: float | None = None

    def percentile(self, rank: float) -> float:
        """Return NaN if no frame counted."""
        return float(np.percentile(self.milliseconds or [np.nan], rank))


def repeat(work: Callable[[int], object], seconds: float) -> list[float]:
    """Time `work(0)`, `work(1)` and so on for about `seconds`, in milliseconds."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < FEWEST_FRAMES or time.perf_counter() < end:
        start = time.perf_counter()
        work(len(times))
        times.append(1000 * (time.perf_counter() - start))
    return times
