"""The output topics: their names and types, and the level of a frame's status."""

from ros_weather_restore.result import BYPASS, Result

OK, WARN, ERROR, STALE = range(4)
"""The levels of a DiagnosticStatus."""

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
FLOAT = "std_msgs/msg/Float32"
DIAGNOSTIC_ARRAY = "diagnostic_msgs/msg/DiagnosticArray"
DIAGNOSTIC_STATUS = "diagnostic_msgs/msg/DiagnosticStatus"
KEY_VALUE = "diagnostic_msgs/msg/KeyValue"

GAUGES = ("haze_density", "rain_intensity", "snow_intensity")
"""The strengths in `Weather`. Each has a topic, which is silent while nothing is measured."""

OUTPUTS = {
    "restored/image": IMAGE,
    "restored/image/compressed": COMPRESSED_IMAGE,
    "restored/camera_info": CAMERA_INFO,
    "weather/status": DIAGNOSTIC_ARRAY,
    "weather/visibility": FLOAT,
    **{f"weather/{gauge}": FLOAT for gauge in GAUGES},
    "weather/transmission": IMAGE,
    "weather/preview": IMAGE,
    "weather/preview/compressed": COMPRESSED_IMAGE,
}
"""The type of each topic that a frame goes out on."""


def summary(result: Result) -> tuple[int, str]:
    """Return the level and message of a frame's status."""
    if result.skipped == BYPASS:
        return OK, BYPASS
    if result.usable:
        return OK, result.weather.label
    return WARN, result.skipped or "nothing can be made out"


def camera_info_beside(topic: str) -> str:
    """Return the CameraInfo topic of an image topic, by image_transport's rule."""
    return topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
