"""Find out whether a camera's compressed topic gets through where its raw one does not."""

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage

from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.messages import picture_qos

FEWEST_FRAMES = 8
# JPEG costs detail and time, so the raw topic stays while it delivers this share of the frames.
ENOUGH_RAW = 0.75


class CompressedTrial:
    """Counts frames on both topics. That tells a camera that has paused from one that is lost."""

    def __init__(self, node: Node, topic: str, health: Health) -> None:
        self._node, self._health = node, health
        self._frames = self._raw_before = 0
        self._subscription = node.create_subscription(
            CompressedImage, topic, self._count, picture_qos(reliable=False), raw=True
        )

    @property
    def is_over(self) -> bool:
        """Whether enough frames have come to judge."""
        return self._frames >= FEWEST_FRAMES

    @property
    def is_better(self) -> bool:
        """Whether the raw topic has lost too many of them."""
        return self._health.total("received") - self._raw_before < ENOUGH_RAW * self._frames

    def close(self) -> None:
        """Unsubscribe, so that the camera stops compressing."""
        self._node.destroy_subscription(self._subscription)

    def _count(self, _: bytes) -> None:
        if not self._frames:
            self._raw_before = self._health.total("received")
        self._frames += 1
