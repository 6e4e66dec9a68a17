"""What the weather topics carry, the same from the node and in a restored bag."""

from collections.abc import Mapping

import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.result import Result, Weather

OK, WARN, ERROR, STALE = range(4)
"""The levels of a DiagnosticStatus."""

GAUGES = ("haze_density", "rain_intensity", "snow_intensity")
UNKNOWN = Weather("unknown", 0.0, 0.0, 0.0, 0.0)


def unmeasured(rgb: Pixels, reason: str) -> Result:
    """Return the result for a frame that the Restorer never saw."""
    return Result(rgb, UNKNOWN, np.ones((1, 1), np.float32), (), reason, True, "")


def summary(result: Result) -> tuple[int, str]:
    """Return the level and message of a frame's status."""
    if result.usable and result.weather is not UNKNOWN:
        return OK, result.weather.label
    return WARN, result.skipped or "too dark, or the fog too dense, to see in"


def as_text(values: Mapping[str, object]) -> dict[str, str]:
    """Return values as a KeyValue holds them, with truth spelt as in YAML and JSON."""
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in values.items()}


def camera_info_beside(topic: str) -> str:
    """Return the CameraInfo topic of an image topic, by image_transport's rule."""
    return topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
