"""Play each weather through the node, in separate processes, and keep a loop of each."""

import statistics
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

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
LOOP_FRAMES = 12


@dataclass(frozen=True)
class Scene:
    """What the node made of one weather. `latency_ms` is from the player's stamp to arrival."""

    name: str
    status: dict[str, str]
    restored_hz: float
    latency_ms: float
    pairs: list[tuple[Pixels, Pixels]]
    """The last frames in their order: as the camera gave them, and as they came out."""


def _loop(name: str) -> list[Pixels]:
    frames = scenes.clip(name, frames=LOOP_FRAMES)
    return scenes.swaying(frames[0], LOOP_FRAMES) if name == "haze" else frames


def _keep(messages: deque[Image], message: Image) -> None:
    messages.append(message)


class Demo:
    """One node, and a player for each scene in turn."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._listener = Listener(rig.node)
        self._inputs: deque[Image] = deque(maxlen=60)
        self._outputs: deque[Image] = deque(maxlen=LOOP_FRAMES)
        for topic, kept in (("image", self._inputs), ("restored/image", self._outputs)):
            rig.node.create_subscription(Image, topic, partial(_keep, kept), picture_qos(depth=5))
        # A slow computer should show restored frames too, if fewer.
        self._node: Child = rig.start(parameters={"max_latency_ms": 1000}, ros_args=QUIET)

    def scenes(self) -> Iterator[Scene]:
        """Yield haze, rain and snow."""
        for name in KINDS:
            with tempfile.TemporaryDirectory() as folder:
                for index, rgb in enumerate(_loop(name)):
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
        stamps = [stamp for stamp in listener.delays_ms.copy() if stamp > since]
        pairs = wait_for(self._pairs, "the camera's frames")
        last = wait_for(lambda: listener.statuses.get(stamp_ns(pairs[-1][1])), "its status")
        return Scene(
            name,
            last,
            len(listener.restored(stamps)) / MEASURE_S,
            statistics.median(listener.delays_ms[stamp] for stamp in stamps),
            [(decode(before).rgb, decode(after).rgb) for before, after in pairs],
        )

    def _pairs(self) -> list[tuple[Image, Image]]:
        inputs = {stamp_ns(each): each for each in self._inputs.copy()}
        outputs = self._outputs.copy()
        return [(inputs[stamp_ns(each)], each) for each in outputs if stamp_ns(each) in inputs]
