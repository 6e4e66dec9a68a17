"""What the Restorer returns for a frame."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.imaging.pixels import Pixels

KINDS = ("haze", "rain", "snow")
PARTICLES = ("rain", "snow")
LABELS = ("clear", *KINDS)
UNKNOWN = "unknown"
"""The label when the weather was not measured, or cannot be seen."""
STALE_AFTER_S = 0.5
"""An older reading no longer says what a frame shows."""
BYPASS = "bypass"
"""Why no stage ran, when the user asked for that."""


@dataclass(frozen=True)
class Weather:
    """What is in the air. `confidence` is the label's probability; all numbers are in [0, 1].

    `visibility` is the share of the scene that can be made out, and 0 when that is not known.
    """

    label: str
    confidence: float
    haze_density: float
    rain_intensity: float
    snow_intensity: float
    visibility: float = 0.0


NOT_MEASURED = Weather(UNKNOWN, 0.0, 0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Result:
    """One frame's outcome.

    `transmission` is a small float32 map of t in [0, 1] over the whole frame. `applied` names
    the stages that ran, in order; when it is empty, `image` is the input and `skipped` says why.
    `usable` is false when nothing can be made out, or nothing was measured. `weather` is of a
    frame that came `reading_age_ms` before this one.
    """

    image: Pixels
    weather: Weather
    transmission: NDArray[np.float32]
    applied: tuple[str, ...]
    skipped: str
    usable: bool
    backend: str
    milliseconds: dict[str, float] = field(default_factory=dict)
    reading_age_ms: float = 0.0

    @classmethod
    def unmeasured(cls, rgb: Pixels, reason: str, backend: str = "") -> "Result":
        """Return the result for a frame that passes through with no look at its weather."""
        return cls(rgb, NOT_MEASURED, np.ones((1, 1), np.float32), (), reason, False, backend)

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
            "visibility": round(self.weather.visibility, 4),
            "applied": ",".join(self.applied),
            "skipped": self.skipped,
            "usable": self.usable,
            "backend": self.backend,
            "dropped": dropped,
            "latency_ms": round(latency_ms, 2),
            "reading_age_ms": round(self.reading_age_ms, 2),
        }
