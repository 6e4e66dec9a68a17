"""Get the frames of whichever camera is there, or say why they do not come."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo

from ros_weather_restore.messages.topics import (
    COMPRESSED_IMAGE,
    ERROR,
    IMAGE,
    STALE,
    WARN,
    camera_info_beside,
)
from ros_weather_restore.ros import advice, sockets
from ros_weather_restore.ros.calibration import Calibration
from ros_weather_restore.ros.compressed_trial import CompressedTrial
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.options import NodeSettings
from ros_weather_restore.ros.process import middleware
from ros_weather_restore.ros.subscription import CameraSubscription, Source, qos_parameters

SILENT_AFTER_S = 2.5
# After this long a silence, the compressed topic is tried.
QUIET_AFTER_S = 0.9


class Inputs:
    """The image subscription, and the CameraInfo beside it. Call `check` once a second."""

    _images: CameraSubscription

    def __init__(self, node: Node, settings: NodeSettings, health: Health) -> None:
        self._node, self._settings, self._health = node, settings, health
        self._named = node.resolve_topic_name("image")
        base = self._named.removesuffix("/compressed")
        self._beside = remapped(node, "image/compressed") or f"{base}/compressed"
        self.topic = self._beside if settings.transport == "compressed" else self._named
        self._compressed = self.topic == self._beside
        info_topic = remapped(node, "camera_info") or camera_info_beside(self.topic)
        self.calibration = Calibration(node, info_topic)
        self.qos_parameters = [
            name for topic in (self._named, self._beside) for name in qos_parameters(topic).values()
        ]
        self._machine = advice.Link(middleware(), sockets.buffer_bytes())
        self._has_lost = False
        self._trial: CompressedTrial | None = None
        self._dropped_datagrams = 0
        # Monotonic times: of subscribing, and the last at which the topic had no publisher.
        self._opened = self._absent = 0.0

    def open(self, on_image: Callable[[Any], None]) -> None:
        """Subscribe."""
        self._opened = self._absent = time.monotonic()
        counts_loss = self._machine.counts_loss
        self._images = CameraSubscription(
            self._node, on_image, self._on_lost if counts_loss else None
        )
        self._follow()
        caveat = f"{self._machine.middleware} does not report frames that are lost in transport"
        self._health.note("loss_measured", counts_loss, "" if counts_loss else caveat)

    def close(self) -> None:
        """Unsubscribe."""
        self._images.close()
        self.calibration.close()
        self._end_trial()

    def check(self) -> None:
        """Follow the camera's type and QoS, and report frames that are lost or do not come."""
        if not self._machine.counts_loss:
            self._watch_sockets()
        self._try_compressed()
        self._follow()
        self._report_silence()

    def _follow(self) -> None:
        # Isaac ROS, for one, sends CompressedImage under a name that does not say so.
        if types := {each.topic_type for each in self._publishers(self._named)}:
            if types == {COMPRESSED_IMAGE}:
                self.topic, self._compressed = self._named, True
            elif self.topic == self._named != self._beside:
                self._compressed = False
        reliable = self._settings.reliable == "true"
        if self._settings.reliable == "auto" and self._is_offered_reliably():
            # One lost packet of video costs every frame up to the next key frame.
            is_video = self._health.total("undecoded") > 0
            reliable = self._machine.is_narrow or self._has_lost or is_video
        self._images.follow(Source(self.topic, self._compressed, reliable))
        self.calibration.follow()
        self._health.note("subscribed", self.topic, f"listening on {self.topic}")

    def _try_compressed(self) -> None:
        """Change to the compressed topic once it has shown that raw frames are being lost."""
        if self._trial and self._trial.is_over:
            if self._trial.is_better and not self._compressed:
                cause = f"raw frames of {self.topic} do not arrive, so {self._beside} is used"
                self._health.fault("fallback", WARN, f"{cause}. For raw ones: {self._remedy()}")
                self.topic, self._compressed = self._beside, True
                self._health.clear("lost")
            self._end_trial()
        elif not self._trial and self._is_worth_a_trial():
            self._trial = CompressedTrial(self._node, self._beside, self._health)

    def _is_worth_a_trial(self) -> bool:
        if self._settings.transport != "auto" or self._compressed:
            return False
        in_trouble = self._silence() > QUIET_AFTER_S or self._health.shows("lost")
        return in_trouble and bool(self._publishers(self._beside))

    def _end_trial(self) -> None:
        if self._trial:
            self._trial.close()
        self._trial = None

    def _on_lost(self, event: Any) -> None:
        self._health.count("lost", event.total_count_change)
        lately = self._health.lately()
        self._report_loss(ERROR if lately["lost"] > lately["received"] else WARN)

    def _watch_sockets(self) -> None:
        """Take the kernel's word for a loss that the middleware keeps to itself."""
        before, self._dropped_datagrams = self._dropped_datagrams, sockets.dropped_datagrams()
        self._health.note("dropped_datagrams", self._dropped_datagrams)
        if self._dropped_datagrams > before:
            self._report_loss(ERROR if self._silence() > QUIET_AFTER_S else WARN)

    def _report_loss(self, level: int) -> None:
        self._has_lost = True
        message = f"frames of {self.topic} are being lost in transport; {self._remedy()}"
        self._health.fault("lost", level, message)

    def _report_silence(self) -> None:
        cameras, now = self._publishers(self.topic), time.monotonic()
        if not cameras:
            self._absent = now
        if self._silence() < SILENT_AFTER_S:
            self._health.clear("silent")
            return
        level, why = self._why_silent(cameras)
        if level == STALE or now - self._absent >= SILENT_AFTER_S:
            self._health.fault("silent", level, f"no frames on {self.topic}: {why}")

    def _why_silent(self, cameras: list[TopicEndpointInfo]) -> tuple[int, str]:
        if not cameras:
            others = ", ".join(self._other_cameras()[:8])
            remap = f"remap `image` to one of {others}" if others else "remap `image`"
            return STALE, f"it has no publisher. Start the camera, or {remap}"
        names = ", ".join(f"{c.node_namespace.rstrip('/')}/{c.node_name}" for c in cameras)
        wanted = COMPRESSED_IMAGE if self._compressed else IMAGE
        if (kind := cameras[0].topic_type) != wanted:
            return STALE, f"{names} publishes {kind}, not {wanted}. Remap `image`"
        offered = {camera.qos_profile.reliability for camera in cameras}
        if self._images.is_reliable and ReliabilityPolicy.RELIABLE not in offered:
            if self._settings.reliable == "true":
                return STALE, f"{names} publishes best effort. Set reliable:=auto"
            return STALE, f"{names} publishes best effort. Remove the reliability override"
        # A frame that never arrives whole is never reported as lost, either.
        never_came = self._health.last_frame < self._absent
        too_large = self._machine.is_narrow and not (self._compressed or self._images.is_reliable)
        if self._health.shows("lost") or (never_came and too_large):
            return ERROR, f"{names} is there, but large frames cannot arrive; {self._remedy()}"
        lost = f"all its frames are lost in transport; if so, {self._remedy()}"
        return STALE, f"{names} is silent, or {lost}"

    def _remedy(self) -> str:
        link = self._machine._replace(
            compressed=self._compressed,
            offered_reliably=self._is_offered_reliably(),
            taken_reliably=self._images.is_reliable or self._settings.reliable == "auto",
        )
        return advice.against_loss(link)

    def _silence(self) -> float:
        return time.monotonic() - max(self._health.last_frame, self._opened)

    def _is_offered_reliably(self) -> bool:
        offered = {each.qos_profile.reliability for each in self._publishers(self.topic)}
        return offered == {ReliabilityPolicy.RELIABLE}

    def _publishers(self, topic: str) -> list[TopicEndpointInfo]:
        return self._node.get_publishers_info_by_topic(topic)

    def _other_cameras(self) -> list[str]:
        return [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if kinds[0].endswith("Image")
            and any(each.node_name != self._node.get_name() for each in self._publishers(name))
        ]


def remapped(node: Node, name: str) -> str:
    """Return the topic to which the user remapped `name`, or "" if they did not."""
    resolved = node.resolve_topic_name(name)
    return "" if resolved == node.resolve_topic_name(name, only_expand=True) else resolved
