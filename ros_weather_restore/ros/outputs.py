"""The node's per-frame publishers. Costly ones work only while somebody subscribes."""

import copy
import statistics
import time
from collections import deque
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSPolicyKind, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Float32, Header

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.messages.compressed import codec_of, reusable_format
from ros_weather_restore.messages.encodings import Frame
from ros_weather_restore.messages.topics import GAUGES, camera_info_beside, summary
from ros_weather_restore.result import Result
from ros_weather_restore.ros import preview
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.inputs import Inputs, remapped
from ros_weather_restore.ros.messages import picture, picture_qos, report, status_qos
from ros_weather_restore.ros.pacing import RateLimit

_POLICIES = [QoSPolicyKind[name] for name in ("HISTORY", "DEPTH", "DURABILITY", "RELIABILITY")]


class Outputs:
    """Publishes everything that belongs to one frame."""

    def __init__(self, node: Node, inputs: Inputs, health: Health, name: str) -> None:
        def publisher(kind: type, topic: str, qos: QoSProfile) -> Publisher:
            if node.resolve_topic_name(topic) == inputs.topic:
                raise SettingsError(f"{inputs.topic} is this node's own output. Remap `image`.")
            options = QoSOverridingOptions(_POLICIES)
            return node.create_publisher(kind, topic, qos, qos_overriding_options=options)

        self._inputs, self._health, self._name = inputs, health, name
        # As with image_transport, remapping a picture moves the topics that belong beside it.
        restored, shown = map(node.resolve_topic_name, ("restored/image", "weather/preview"))
        self._image = publisher(Image, "restored/image", picture_qos())
        self._compressed = publisher(CompressedImage, f"{restored}/compressed", picture_qos())
        info = remapped(node, "restored/camera_info") or camera_info_beside(restored)
        # Where that is the camera's own topic, it already carries the right stamps.
        own = info == inputs.info_topic
        self._info = None if own else publisher(CameraInfo, info, status_qos())
        self._status = publisher(DiagnosticArray, "weather/status", status_qos())
        self._gauges = {key: publisher(Float32, f"weather/{key}", status_qos()) for key in GAUGES}
        self._transmission = publisher(Image, "weather/transmission", picture_qos())
        self._preview = publisher(Image, "weather/preview", picture_qos())
        self._small_preview = publisher(CompressedImage, f"{shown}/compressed", picture_qos())
        self._preview_rate = RateLimit(preview.RATE_HZ)
        self._recent = deque([0.0], maxlen=5)

    @property
    def seconds(self) -> float:
        """How long it has lately taken to send a picture."""
        return statistics.median(self._recent.copy())

    def wants_picture(self) -> bool:
        """Return whether anybody would see a restoration."""
        shown = (self._image, self._compressed, self._preview, self._small_preview)
        return any(map(_watched, (*shown, self._transmission)))

    def publish(self, message: Any, frame: Frame, result: Result, received: float) -> float:
        """Publish the picture first and then what describes it; return the latency in ms."""
        header, started = message.header, time.monotonic()
        self._publish_picture(message, frame, frame.showing(result.image))
        sent = time.monotonic()
        self._recent.append(sent - started)
        latency_ms = (sent - received) * 1000

        # Looked up last, since a camera sends it just after the picture.
        if self._info and _watched(self._info) and (info := self._inputs.camera_info(header)):
            info = copy.copy(info)
            info.header = header
            self._info.publish(info)
        values = result.status(dropped=self._health.dropped, latency_ms=latency_ms)
        self._status.publish(
            report(header, self._name, self._inputs.topic, *summary(result), values)
        )
        if result.weather.confidence:  # A gauge has no way to say "not measured".
            for key, gauge in self._gauges.items():
                gauge.publish(Float32(data=float(getattr(result.weather, key))))
            if _watched(self._transmission):
                grey = (255 * result.transmission).round().astype(np.uint8)
                fields = Frame(grey, grey, "mono8").image_fields()
                self._transmission.publish(picture(Image, header, fields))
        self._publish_preview(header, frame, result, latency_ms)
        return latency_ms

    def _publish_picture(self, message: Any, frame: Frame, output: Frame) -> None:
        header, untouched = message.header, output is frame
        raw = isinstance(message, Image)
        if _watched(self._image):
            same = untouched and raw and message.encoding == output.encoding
            self._image.publish(message if same else picture(Image, header, output.image_fields()))
        if _watched(self._compressed):
            if untouched and not raw and (full := reusable_format(message, output.encoding)):
                fields = {"format": full, "data": memoryview(message.data)}
            else:
                fields = output.compressed_fields("jpeg" if raw else codec_of(message))
            self._compressed.publish(picture(CompressedImage, header, fields))

    def _publish_preview(self, header: Header, frame: Frame, result: Result, ms: float) -> None:
        raw, small = _watched(self._preview), _watched(self._small_preview)
        if (raw or small) and self._preview_rate.admits(time.monotonic()):
            rgb = preview.draw(frame.rgb, result, ms)
            if raw:
                self._preview.publish(picture(Image, header, Frame.of(rgb).image_fields()))
            if small:
                self._small_preview.publish(picture(CompressedImage, header, preview.shrink(rgb)))


def _watched(publisher: Publisher) -> bool:
    return publisher.get_subscription_count() > 0
