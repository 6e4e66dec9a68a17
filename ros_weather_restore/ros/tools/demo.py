"""Play each weather through the node, in separate processes, and keep a frame of each."""

import statistics
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
from sensor_msgs.msg import Image

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.encodings import DecodedImage, decode
from ros_weather_restore.result import KINDS
from ros_weather_restore.ros.messages import picture_qos
from ros_weather_restore.ros.tools.listener import Listener, stamp_ns, wait_for
from ros_weather_restore.ros.tools.rig import QUIET, Child, Rig
from ros_weather_restore.synthesis import scenes
from ros_weather_restore.system.paths import PACKAGE

SETTLE_S, MEASURE_S, PATIENCE_S = 2.5, 2.0, 300.0


@dataclass(frozen=True)
class Scene:
    """What the node made of one weather. `latency_ms` is from the player's stamp to arrival."""

    name: str
    status: dict[str, str]
    restored_hz: float
    latency_ms: float
    before: Pixels
    after: Pixels


class Demo:
    """One node, and a player for each scene in turn."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._listener = Listener(rig.node)
        self._inputs: deque[Image] = deque(maxlen=60)
        rig.node.create_subscription(
            Image, "image", lambda message: self._inputs.append(message), picture_qos(depth=5)
        )
        # A slow computer should show restored frames too, if fewer.
        self._node: Child = rig.start(parameters={"max_latency_ms": 1000}, ros_args=QUIET)

    def scenes(self) -> Iterator[Scene]:
        """Yield haze, rain and snow."""
        for name in KINDS:
            with tempfile.TemporaryDirectory() as folder:
                for index, rgb in enumerate(scenes.clip(name)):
                    cv2.imwrite(f"{folder}/{index}.bmp", DecodedImage.of(rgb, "bgr8").samples)
                player = self._rig.start(("-m", PACKAGE, "play", folder), ros_args=QUIET)
                try:
                    yield self._watch(name, player)
                finally:
                    player.stop()

    def _watch(self, name: str, player: Child) -> Scene:
        listener, started, alive = self._listener, time.time_ns(), (self._node, player)

        def measured() -> bool:
            stamp, status = [(0, {}), *listener.statuses.copy().items()][-1]
            return stamp > started and status["label"] != "unknown"

        wait_for(measured, "the node to load", PATIENCE_S, alive)
        time.sleep(SETTLE_S)
        wait_for(lambda: listener.settled, "the engines", PATIENCE_S, alive)
        since = time.time_ns()
        time.sleep(MEASURE_S)
        wait_for(lambda: max(listener.delays_ms.copy()) > since, "frames", alive=alive)
        after = listener.picture
        assert after
        stamps = [stamp for stamp in listener.delays_ms.copy() if stamp > since]
        before = wait_for(
            lambda: next((m for m in self._inputs.copy() if m.header == after.header), None),
            "the camera's frame",
        )
        last = wait_for(lambda: listener.statuses.get(stamp_ns(after)), "its status")
        return Scene(
            name,
            last,
            len(listener.restored(stamps)) / MEASURE_S,
            statistics.median(listener.delays_ms[stamp] for stamp in stamps),
            decode(before).rgb,
            decode(after).rgb,
        )
