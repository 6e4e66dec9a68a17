"""Build the messages that a frame goes out as, for the node and for a restored bag alike."""

import copy
from collections.abc import Container, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from ros_weather_restore.messages import preview, topics
from ros_weather_restore.messages.compressed import codec_of, reusable_format
from ros_weather_restore.messages.encodings import DecodedImage, is_compressed
from ros_weather_restore.messages.video_packets import video_codec
from ros_weather_restore.result import Result


class Destination(Protocol):
    """What differs between the node's publishers and a bag."""

    node_name: str
    camera_topic: str

    def make(self, message_type: str, /, **fields: Any) -> Any:
        """Return a message of a type such as "std_msgs/msg/Float32"."""

    def camera_info(self, header: Any) -> Any:
        """Return the CameraInfo for the frame with this header, or None."""

    def status(self, result: Result) -> Mapping[str, Any]:
        """Return `result.status`, with the frames dropped and the latency up to now."""


def output_messages(
    original: Any, decoded: DecodedImage, result: Result, wanted: Container[str], to: Destination
) -> Iterator[tuple[str, Any]]:
    """Yield each `wanted` topic of `topics.OUTPUTS` with its message for one camera frame.

    Send each message before taking the next: the picture then waits for nothing else, and the
    status's latency includes sending it.
    """
    header, output = original.header, decoded.showing(result.image)
    untouched = output is decoded

    def build(topic: str, fields: Mapping[str, Any]) -> tuple[str, Any]:
        return topic, to.make(topics.OUTPUTS[topic], header=header, **fields)

    if "restored/image" in wanted:
        if untouched and not is_compressed(original) and original.encoding == output.encoding:
            yield "restored/image", original
        else:
            yield build("restored/image", output.image_fields())
    if "restored/image/compressed" in wanted:
        yield build("restored/image/compressed", _compressed_fields(original, output, untouched))
    status = to.status(result)

    # Looked up after the picture has gone, since a camera sends it just after its own picture.
    if "restored/camera_info" in wanted and (info := to.camera_info(header)):
        info = copy.copy(info)
        info.header = header
        yield "restored/camera_info", info
    if "weather/status" in wanted:
        yield "weather/status", diagnostic_array(to, header, *topics.summary(result), status)

    if "weather/visibility" in wanted:
        yield "weather/visibility", to.make(topics.FLOAT, data=float(result.weather.visibility))
    if result.measured:  # A gauge has no way to say "not measured".
        for gauge in topics.GAUGES:
            if f"weather/{gauge}" in wanted:
                value = float(getattr(result.weather, gauge))
                yield f"weather/{gauge}", to.make(topics.FLOAT, data=value)
        if "weather/transmission" in wanted:
            grey = (255 * result.transmission).round().astype(np.uint8)
            yield build("weather/transmission", DecodedImage(grey, grey, "mono8").image_fields())

    if "weather/preview" in wanted or "weather/preview/compressed" in wanted:
        rgb = preview.draw(decoded.rgb, result, status["latency_ms"])
        if "weather/preview" in wanted:
            yield build("weather/preview", DecodedImage.of(rgb).image_fields())
        if "weather/preview/compressed" in wanted:
            yield build("weather/preview/compressed", preview.jpeg_fields(rgb))


def diagnostic_array(
    to: Destination, header: Any, level: int, text: str, values: Mapping[str, object]
) -> Any:
    """Return a DiagnosticArray of one status about the camera."""
    pairs = [to.make(topics.KEY_VALUE, key=key, value=_text(each)) for key, each in values.items()]
    status = to.make(
        topics.DIAGNOSTIC_STATUS,
        level=level,
        name=to.node_name,
        message=text,
        hardware_id=to.camera_topic,
        values=pairs,
    )
    return to.make(topics.DIAGNOSTIC_ARRAY, header=header, status=[status])


def _text(value: object) -> str:
    """Spell truth as YAML and JSON do."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _compressed_fields(original: Any, output: DecodedImage, untouched: bool) -> dict[str, Any]:
    if not is_compressed(original) or video_codec(original):
        return output.compressed_fields("jpeg")
    if untouched and (full_format := reusable_format(original, output.encoding)):
        # Compressing it again would only lose detail.
        return {"format": full_format, "data": np.frombuffer(original.data, np.uint8)}
    return output.compressed_fields(codec_of(original))
