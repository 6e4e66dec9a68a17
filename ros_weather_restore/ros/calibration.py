"""The CameraInfo beside a camera's pictures, which may be latched or sent with each frame."""

from collections import deque

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from ros_weather_restore.ros.messages import latched_qos, picture_qos


class Calibration:
    """Keeps the latest few. It is optional, and never waited for."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node, self.topic = node, topic
        self._infos: deque[CameraInfo] = deque(maxlen=8)
        self._subscription: Subscription | None = None
        self._latched = False

    def follow(self) -> None:
        """Subscribe as the topic's publishers need it now."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {each.qos_profile.durability for each in publishers}
        latched = offered == {DurabilityPolicy.TRANSIENT_LOCAL}
        if self._subscription and latched == self._latched:
            return
        self.close()
        self._latched = latched
        qos = latched_qos() if latched else picture_qos(reliable=False)
        self._subscription = self._node.create_subscription(CameraInfo, self.topic, self._keep, qos)

    def close(self) -> None:
        """Unsubscribe."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = None

    def for_frame(self, header: Header) -> CameraInfo | None:
        """Return the calibration with this stamp, or else the latest, if there is any."""
        infos = self._infos.copy()
        exact = (info for info in reversed(infos) if info.header.stamp == header.stamp)
        return next(exact, infos[-1] if infos else None)

    def _keep(self, info: CameraInfo) -> None:
        self._infos.append(info)
