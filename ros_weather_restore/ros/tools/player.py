"""Publish a recording as a live camera."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from rclpy.context import Context
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, RegionOfInterest

from ros_weather_restore.messages import encodings
from ros_weather_restore.messages.topics import camera_info_beside
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.ros.messages import status_qos
from ros_weather_restore.ros.tools.camera import CameraPublisher

DISCOVERY_S = 3.0


def make_node(context: Context) -> Node:
    """Return the player's node."""
    return Node("weather_restore_player", context=context)


class Player:
    """Sends frames at their recorded pace, stamped with the present."""

    def __init__(self, node: Node, camera: CameraPublisher, stopped: Callable[[], bool]) -> None:
        self.sent = 0
        self._node, self._camera, self._stopped = node, camera, stopped
        self._info: Any = None
        self._due = time.monotonic()

    def await_subscriber(self) -> None:
        """Give discovery a moment, so that the first frames are not sent to nobody."""
        self._due = time.monotonic() + DISCOVERY_S
        self._pause(self._camera.publisher.get_subscription_count)
        self._due = time.monotonic() + 0.2

    def play(self, frames: Iterable[Frame], rate_hz: float, *, recorded_pace: bool) -> None:
        """Send each frame once: at `rate_hz`, or with `recorded_pace` at its own time if any."""
        previous = math.inf
        for frame in frames:
            message = self._camera.message(
                encodings.DecodedImage.of(frame.rgb), frame.frame_id or "camera"
            )
            recorded = frame.time or 0.0
            gap = recorded - previous if recorded_pace and recorded > previous else 1 / rate_hz
            self._due, previous = max(self._due + gap, time.monotonic()), recorded
            self._pause()
            if self._stopped():
                return
            self._camera.send(message)
            if frame.camera_info is not None:
                self._send_info(frame.camera_info, message.header)
            self.sent += 1

    def finish(self) -> None:
        """Stay a moment, since a publisher's end takes its last frame with it."""
        self._due = time.monotonic() + 0.3
        self._pause()

    def _pause(self, until: Callable[[], object] = lambda: False) -> None:
        while (left := self._due - time.monotonic()) > 0 and not self._stopped() and not until():
            time.sleep(min(left, 0.05))

    def _send_info(self, recorded: Any, header: Any) -> None:
        topic = camera_info_beside(self._camera.topic)
        self._info = self._info or self._node.create_publisher(CameraInfo, topic, status_qos())
        # ROS 1 spells the matrices in capitals.
        fields = {name.lower(): value for name, value in vars(recorded).items()}
        plain = ("height", "width", "distortion_model", "binning_x", "binning_y")
        region = RegionOfInterest.get_fields_and_field_types()
        self._info.publish(
            CameraInfo(
                header=header,
                roi=RegionOfInterest(**{name: getattr(recorded.roi, name) for name in region}),
                **{name: fields[name] for name in plain},
                **{name: fields[name].tolist() for name in "dkrp"},
            )
        )
