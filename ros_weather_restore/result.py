"""What the Restorer returns for a frame."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.imaging.pixels import Pixels

KINDS = ("haze", "rain", "snow")
LABELS = ("clear", *KINDS)
BYPASS = "bypass"
"""Why no stage ran, when the user asked for that."""


@dataclass(frozen=True)
class Weather:
    """What is in the air. `confidence` is the label's probability; all numbers are in [0, 1]."""

    label: str
    confidence: float
    haze_density: float
    rain_intensity: float
    snow_intensity: float


NOT_MEASURED = Weather("unknown", 0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Result:
    """One frame's outcome.

    `transmission` is a small float32 map of t in [0, 1] over the whole frame. `applied` names
    the stages that ran, in order; when it is empty, `image` is the input and `skipped` says why.
    `usable` is false when the scene is too dark or the fog too dense to see in.
    """

    image: Pixels
    weather: Weather
    transmission: NDArray[np.float32]
    applied: tuple[str, ...]
    skipped: str
    usable: bool
    backend: str
    milliseconds: dict[str, float] = field(default_factory=dict)

    @classmethod
    def unmeasured(cls, rgb: Pixels, reason: str, backend: str = "") -> "Result":
        """Return the result for a frame that passes through with no look at its weather."""
        return cls(rgb, NOT_MEASURED, np.ones((1, 1), np.float32), (), reason, True, backend)

    @property
    def measured(self) -> bool:
        """Whether `weather` and `transmission` are readings."""
        return self.weather != NOT_MEASURED

    def status(self, *, dropped: int, latency_ms: float) -> dict[str, str | float | int | bool]:
        """Return the keys of `weather/status`, which are also those of a report's line."""
        return {
            "label": self.weather.label,
            "confidence": round(self.weather.confidence, 4),
            "haze_density": round(self.weather.haze_density, 4),
            "rain_intensity": round(self.weather.rain_intensity, 4),
            "snow_intensity": round(self.weather.snow_intensity, 4),
            "applied": ",".join(self.applied),
            "skipped": self.skipped,
            "usable": self.usable,
            "backend": self.backend,
            "dropped": dropped,
            "latency_ms": round(latency_ms, 2),
        }
