"""The node's subscriptions, kept compatible with whichever camera is there."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from ros_weather_restore.messages.topics import STALE, WARN, camera_info_beside
from ros_weather_restore.ros import dds, parameters
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.messages import latched_qos, picture_qos
from ros_weather_restore.ros.options import NodeSettings

SILENT_AFTER_S = 2.5
_POLICIES = ("history", "depth", "durability", "reliability")


class Inputs:
    """The image subscription, and the CameraInfo beside it."""

    def __init__(self, node: Node, settings: NodeSettings, health: Health) -> None:
        self._node, self._health = node, health
        self.topic = node.resolve_topic_name("image")
        if settings.transport == "compressed":
            base = self.topic.removesuffix("/compressed")
            self.topic = remapped(node, "image/compressed") or f"{base}/compressed"
        compressed = settings.transport == "compressed" or self.topic.endswith("/compressed")
        self._kind = CompressedImage if compressed else Image
        self.info_topic = remapped(node, "camera_info") or camera_info_beside(self.topic)
        prefix = f"qos_overrides.{self.topic}.subscription"
        self.qos_parameters = [f"{prefix}.{policy}" for policy in _POLICIES]
        overridden = f"{prefix}.reliability" in parameters.given(node)
        self._policies = [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY]
        if overridden:  # Otherwise the parameter would pin it at its first value.
            self._policies.append(QoSPolicyKind.RELIABILITY)
        self._adapts = settings.reliable == "auto" and not overridden
        self._lossy = dds.socket_cap() < dds.ENOUGH_SOCKET_BYTES
        self._reliable, self._latched = settings.reliable == "true", False
        self._infos: deque[CameraInfo] = deque(maxlen=8)
        self._subscriptions: list[Subscription] = []
        self._opened = 0.0

    def open(self, on_image: Callable[[Any], None]) -> None:
        """Subscribe."""
        self._on_image, self._opened = on_image, time.monotonic()
        self._subscribe()

    def close(self) -> None:
        """Unsubscribe."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())

    def camera_info(self, header: Header) -> CameraInfo | None:
        """Return the calibration with this stamp, or else the latest, if there is any."""
        infos = self._infos.copy()
        exact = (info for info in reversed(infos) if info.header.stamp == header.stamp)
        return next(exact, infos[-1] if infos else None)

    def check(self) -> None:
        """Follow the publishers' QoS, and report a camera that is absent or silent."""
        cameras = self._node.get_publishers_info_by_topic(self.topic)
        reliable = self._reliable
        if self._adapts:
            offered = {camera.qos_profile.reliability for camera in cameras}
            reliable = self._lossy and offered == {ReliabilityPolicy.RELIABLE}
        infos = self._node.get_publishers_info_by_topic(self.info_topic)
        latched = {i.qos_profile.durability for i in infos} == {DurabilityPolicy.TRANSIENT_LOCAL}
        if (reliable, latched) != (self._reliable, self._latched):
            self._reliable, self._latched = reliable, latched
            self.close()
            self._subscribe()

        if time.monotonic() - max(self._health.last_frame, self._opened) < SILENT_AFTER_S:
            self._health.clear("silent")
        else:
            self._health.fault("silent", STALE, f"no frames on {self.topic}: {self._why(cameras)}")

    def _subscribe(self) -> None:
        images = self._node.create_subscription(
            self._kind,
            self.topic,
            self._on_image,
            picture_qos(reliable=self._reliable, depth=1),
            event_callbacks=SubscriptionEventCallbacks(message_lost=self._on_lost),
            qos_overriding_options=QoSOverridingOptions(self._policies),
        )
        qos = latched_qos() if self._latched else picture_qos(reliable=False)
        infos = self._node.create_subscription(CameraInfo, self.info_topic, self._on_info, qos)
        self._subscriptions = [images, infos]

    def _on_info(self, info: CameraInfo) -> None:
        self._infos.append(info)

    def _on_lost(self, event: Any) -> None:
        self._lossy = True
        self._health.count("lost", event.total_count_change)
        message = f"frames of {self.topic} are being lost in transport; {dds.remedy()}"
        self._health.fault("lost", WARN, message)

    def _why(self, cameras: list[Any]) -> str:
        if not cameras:
            others = ", ".join(self._other_cameras()[:8])
            remap = f"remap `image` to one of {others}" if others else "remap `image`"
            return f"it has no publisher. Start the camera, or {remap}"
        names = ", ".join(f"{c.node_namespace.rstrip('/')}/{c.node_name}" for c in cameras)
        kind = cameras[0].topic_type
        if not kind.endswith(f"/{self._kind.__name__}"):
            return f"{names} publishes {kind}, not {self._kind.__name__}. Check `transport`"
        offered = {camera.qos_profile.reliability for camera in cameras}
        if self._reliable and ReliabilityPolicy.RELIABLE not in offered:
            return f"{names} publishes best effort. Set reliable:=auto"
        return f"{names} is silent, or all its frames are lost in transport; if so, {dds.remedy()}"

    def _other_cameras(self) -> list[str]:
        publishers = self._node.get_publishers_info_by_topic
        return [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if kinds[0].endswith("Image")
            and any(each.node_name != self._node.get_name() for each in publishers(name))
        ]


def remapped(node: Node, name: str) -> str:
    """Return the topic to which the user remapped `name`, or "" if they did not."""
    resolved = node.resolve_topic_name(name)
    return "" if resolved == node.resolve_topic_name(name, only_expand=True) else resolved
