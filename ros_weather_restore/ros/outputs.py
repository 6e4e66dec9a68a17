"""The node's per-frame publishers. Costly ones work only while somebody subscribes."""

import statistics
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSPolicyKind
from rclpy.qos_overriding_options import QoSOverridingOptions

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.messages import preview, topics
from ros_weather_restore.messages.encodings import NO_PICTURE, DecodedImage
from ros_weather_restore.messages.outputs import output_messages
from ros_weather_restore.result import Result
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.heartbeat import VisibilityHeartbeat
from ros_weather_restore.ros.inputs import Inputs, remapped
from ros_weather_restore.ros.messages import MESSAGE_CLASSES, make_message, picture_qos, status_qos
from ros_weather_restore.ros.pacing import RateLimit

_POLICIES = [QoSPolicyKind[name] for name in ("HISTORY", "DEPTH", "DURABILITY", "RELIABILITY")]
_PICTURES = {
    topic
    for topic, message_type in topics.OUTPUTS.items()
    if message_type in (topics.IMAGE, topics.COMPRESSED_IMAGE)
}
_PREVIEWS = {"weather/preview", "weather/preview/compressed"}


class Outputs:
    """Publishes everything that belongs to one frame. It is a `messages.outputs.Destination`."""

    make = staticmethod(make_message)

    def __init__(self, node: Node, inputs: Inputs, health: Health, node_name: str) -> None:
        self.node_name, self.camera_topic = node_name, inputs.topic
        self._inputs, self._health = inputs, health
        self._publishers: dict[str, Publisher] = {}
        for topic, name in _topic_names(node).items():
            if node.resolve_topic_name(name) == inputs.topic:
                raise SettingsError(f"{inputs.topic} is this node's own output. Remap `image`.")
            if name == inputs.calibration.topic:
                continue  # The camera's own topic already carries the right stamps.
            self._publishers[topic] = node.create_publisher(
                MESSAGE_CLASSES[topics.OUTPUTS[topic]],
                name,
                picture_qos() if topic in _PICTURES else status_qos(),
                qos_overriding_options=QoSOverridingOptions(_POLICIES),
            )
        visibility = self._publishers["weather/visibility"]
        self.heartbeat = VisibilityHeartbeat(
            lambda value: visibility.publish(make_message(topics.FLOAT, data=value))
        )
        self._preview_rate = RateLimit(preview.RATE_HZ)
        self._recent_send_seconds = deque([0.0], maxlen=5)
        # Monotonic times of the latest frame: it arrived, and its picture went out.
        self._received = self.last_sent = 0.0

    @property
    def send_seconds(self) -> float:
        """How long it has lately taken to send a picture."""
        return statistics.median(self._recent_send_seconds.copy())

    def wants_picture(self) -> bool:
        """Return whether anybody would see a restoration."""
        return bool(self._watched_pictures())

    def publish(self, message: Any, frame: DecodedImage, result: Result, received: float) -> float:
        """Publish the picture first and then what describes it; return the latency in ms."""
        self._received, started = received, time.monotonic()
        wanted = (self._publishers.keys() - _PICTURES) | self._watched_pictures()
        if frame is NO_PICTURE:
            wanted -= {*_PICTURES, "restored/camera_info"}
        if wanted & _PREVIEWS and not self._preview_rate.admits(started):
            wanted -= _PREVIEWS
        for topic, output in output_messages(message, frame, result, wanted, self):
            if topic == "weather/visibility":
                self.heartbeat.send(output.data, received - result.reading_age_ms / 1000)
            else:
                self._publishers[topic].publish(output)
        self._recent_send_seconds.append(self.last_sent - started)
        return 1000 * (self.last_sent - received)

    def camera_info(self, header: Any) -> Any:
        return self._inputs.calibration.for_frame(header)

    def status(self, result: Result) -> Mapping[str, Any]:
        self.last_sent = time.monotonic()
        latency_ms = 1000 * (self.last_sent - self._received)
        return result.status(dropped=self._health.dropped, latency_ms=latency_ms)

    def _watched_pictures(self) -> set[str]:
        return {topic for topic in _PICTURES if self._publishers[topic].get_subscription_count()}


def _topic_names(node: Node) -> dict[str, str]:
    """Name each output. As with image_transport, remapping a picture moves the topics beside it."""
    names = {topic: topic for topic in topics.OUTPUTS}
    for picture in ("restored/image", "weather/preview"):
        names[f"{picture}/compressed"] = f"{node.resolve_topic_name(picture)}/compressed"
    beside = topics.camera_info_beside(node.resolve_topic_name("restored/image"))
    names["restored/camera_info"] = remapped(node, "restored/camera_info") or beside
    return names
