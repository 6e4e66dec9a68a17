"""The subscription to a camera, which changes its topic, type or reliability on the way."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from ros_weather_restore.ros import parameters
from ros_weather_restore.ros.messages import picture_qos

# DDS overwrites the oldest frame of a full queue and tells nobody. This one is emptied at once, so
# its depth only serves a burst, whose frames are then counted, and video, which needs every packet.
DEPTH = 256
_POLICIES = ("history", "depth", "durability", "reliability")


class Source(NamedTuple):
    """What to subscribe to, and how."""

    topic: str
    compressed: bool
    reliable: bool


def qos_parameters(topic: str) -> dict[str, str]:
    """Return the parameter that overrides each policy of a subscription to `topic`."""
    return {policy: f"qos_overrides.{topic}.subscription.{policy}" for policy in _POLICIES}


class CameraSubscription:
    """An old subscription serves until the new one delivers, so no frame falls between them."""

    def __init__(
        self, node: Node, on_image: Callable[[Any], None], on_lost: Callable[[Any], None] | None
    ) -> None:
        self._node, self._on_image, self._on_lost = node, on_image, on_lost
        self._source: Source | None = None
        self._subscriptions: dict[Source, Subscription] = {}
        self._stamps_from_old: deque[Any] = deque(maxlen=8)

    @property
    def is_reliable(self) -> bool:
        """Whether it is, after the user's overrides."""
        assert self._source
        profile = self._subscriptions[self._source].qos_profile
        return profile.reliability == ReliabilityPolicy.RELIABLE

    def follow(self, source: Source) -> None:
        """Subscribe to `source` from now on."""
        old, self._source = self._source, source
        if old == source:
            return
        # DDS allows a topic one type at a time.
        self._close_all_but(old if old and old.compressed == source.compressed else None)
        self._subscriptions[source] = self._subscribe(source)

    def close(self) -> None:
        """Unsubscribe."""
        self._close_all_but(None)

    def _close_all_but(self, kept: Source | None) -> None:
        for source in self._subscriptions.keys() - {kept}:
            self._node.destroy_subscription(self._subscriptions.pop(source))

    def _subscribe(self, source: Source) -> Subscription:
        policies = [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY]
        # Unless the user gave it, the parameter would pin the reliability at its first value.
        if qos_parameters(source.topic)["reliability"] in parameters.given(self._node):
            policies.append(QoSPolicyKind.RELIABILITY)
        return self._node.create_subscription(
            CompressedImage if source.compressed else Image,
            source.topic,
            lambda message: self._deliver(source, message),
            picture_qos(reliable=source.reliable, depth=DEPTH),
            event_callbacks=SubscriptionEventCallbacks(message_lost=self._on_lost),
            qos_overriding_options=QoSOverridingOptions(policies),
        )

    def _deliver(self, source: Source, message: Any) -> None:
        stamp = message.header.stamp
        if source != self._source:
            self._stamps_from_old.append(stamp)
        else:
            self._close_all_but(source)
            if stamp in self._stamps_from_old:
                self._stamps_from_old.remove(stamp)
                return
            self._stamps_from_old.clear()
        self._on_image(message)
