"""Time frames from topic to topic through the node, beside a relay that does no work."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros import sockets
from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
from ros_weather_restore.ros.tools.listener import Listener, NodeError, wait_for
from ros_weather_restore.ros.tools.rig import NODE, QUIET, RELAY, Child, Rig

WARM_UP_LIMIT_S = 240.0


@dataclass(frozen=True)
class NodeTiming:
    """`node_ms` holds only the frames on which the expected stages ran; `sent` counts them all.

    `restorer_ms` is the Restorer's median inside the node, and `first_frame_s` runs from the
    start of the process to the first such frame.
    """

    sent: int
    node_ms: list[float]
    relay_ms: list[float]
    restorer_ms: float
    first_frame_s: float
    peak_mb: float

    @property
    def overhead_ms(self) -> float:
        """What the node adds to the Restorer and the relay, by medians."""
        return statistics.median(self.node_ms) - statistics.median(self.relay_ms) - self.restorer_ms


def time_node(
    frames: Sequence[Pixels],
    settings: Mapping[str, object],
    expected: Sequence[str],
    *,
    count: int = 150,
    rate_hz: float = 30.0,
    reliable: bool = True,
    program: Sequence[str] = NODE,
) -> NodeTiming:
    """Stream `frames` round and round, from a camera that has no DDS profile.

    `settings` are node parameters, and `expected` the stages that must run: () for clear frames.
    """
    with Rig() as rig:
        camera = CameraPublisher(rig.node, reliable=reliable)
        listener = Listener(rig.node)
        messages = itertools.cycle([camera.message(DecodedImage.of(rgb)) for rgb in frames])
        stream = paced(messages, rate_hz)

        def as_expected(stamp: int) -> bool:
            status = listener.statuses.get(stamp)
            if not status or stamp not in listener.delays_ms:
                return False
            ran = status["applied"].split(",")
            return set(expected) <= set(ran) if expected else status["skipped"] == "clear"

        def send_until(child: Child, done: Callable[[], Any]) -> None:
            deadline = time.monotonic() + WARM_UP_LIMIT_S
            while not done():
                if time.monotonic() > deadline or child.poll() is not None:
                    last = [*listener.statuses.values()][-1:]
                    raise NodeError(f"{expected} did not run; the last status was {last}.")
                camera.send(next(stream))

        def measure() -> list[int]:
            stamps = [camera.send(message) for message in itertools.islice(stream, count)]
            time.sleep(0.5)
            return stamps

        lossy = reliable and sockets.buffer_bytes() < sockets.ENOUGH_BYTES
        relay = rig.start((*RELAY, "--reliable") if lossy else RELAY, ros_args=QUIET)
        send_until(relay, lambda: len(listener.delays_ms) > 10)
        relay_ms = [listener.delays_ms[stamp] for stamp in measure() if stamp in listener.delays_ms]
        relay.stop()

        started, node = time.monotonic(), rig.start(program, settings, QUIET)
        send_until(node, lambda: any(map(as_expected, [*listener.statuses][-3:])))
        first_frame_s, settled = time.monotonic() - started, time.monotonic() + 2.5
        send_until(node, lambda: time.monotonic() > settled and listener.settled)
        node_ms = [listener.delays_ms[stamp] for stamp in measure() if as_expected(stamp)]
        report = wait_for(lambda: listener.diagnostics, "/diagnostics")
        restorer_ms = float(report["restorer_median_ms"])
        peak_mb = node.memory_mb(peak=True)
    return NodeTiming(count, node_ms, relay_ms, restorer_ms, first_frame_s, peak_mb)
