"""Publish frames as a camera driver would."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from ros_weather_restore.messages import topics
from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.messages import make_message, picture_qos

Item = TypeVar("Item")


class CameraPublisher:
    """A publisher of Image on `topic`, or of CompressedImage on `topic`/compressed."""

    def __init__(
        self, node: Node, topic: str = "image", *, compressed: bool = False, reliable: bool = True
    ) -> None:
        self._node, self._compressed = node, compressed
        self.topic = node.resolve_topic_name(topic)
        if compressed:
            self.topic += "/compressed"
        kind = CompressedImage if compressed else Image
        self.publisher = node.create_publisher(kind, self.topic, picture_qos(reliable=reliable))

    def message(self, frame: DecodedImage, frame_id: str = "camera") -> Any:
        """Return the frame as this camera's kind of message."""
        header = Header(frame_id=frame_id)
        if self._compressed:
            return make_message(topics.COMPRESSED_IMAGE, header=header, **frame.compressed_fields())
        return make_message(topics.IMAGE, header=header, **frame.image_fields())

    def send(self, message: Any) -> int:
        """Stamp the message now and publish it; return the stamp in nanoseconds."""
        now = self._node.get_clock().now()
        message.header.stamp = now.to_msg()
        self.publisher.publish(message)
        return now.nanoseconds


def paced(items: Iterable[Item], rate_hz: float) -> Iterator[Item]:
    """Yield items at a steady rate, with no burst to make up for a delay."""
    due = time.monotonic()
    for item in items:
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due, time.monotonic() - 0.25 / rate_hz) + 1 / rate_hz
        yield item
