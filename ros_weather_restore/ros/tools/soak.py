"""Stream changing weather, sizes, encodings and bad frames through the node, and take stock."""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from tqdm import tqdm

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.result import LABELS
from ros_weather_restore.ros.health import COUNTS
from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
from ros_weather_restore.ros.tools.listener import Listener, require_running, wait_for
from ros_weather_restore.ros.tools.rig import NODE, QUIET, Child, Rig
from ros_weather_restore.ros.tools.soak_report import CameraReport, Soak
from ros_weather_restore.synthesis import scenes

ENCODINGS = ("rgb8", "bgr8", "bgra8", "mono8", "rgb8")
SMALL = DecodedImage.of(np.zeros((48, 64, 3), np.uint8))
BAD_EVERY = 100
BAD_FRAMES = (
    Image(height=4, width=4, step=12, encoding="rgb8", data=bytes(20)),
    Image(height=4, width=4, step=4, encoding="rgb8", data=bytes(48)),
    Image(encoding="rgb8"),
    Image(height=4, width=4, step=8, encoding="16UC1", data=bytes(32)),
    Image(height=4, width=4, step=4, encoding="h264", data=bytes(16)),
    Image(height=60_000, width=60_000, step=180_000, encoding="rgb8"),
)


class SoakCamera:
    """A camera in the namespace `name`, and a subscriber to its node."""

    def __init__(self, rig: Rig, name: str) -> None:
        self.name = name
        self.option = f"--camera={rig.namespace}/{name}=image"
        self._camera = CameraPublisher(rig.node, f"{name}/image")
        self._listener = Listener(rig.node, namespace=name)
        self._good: list[int] = []
        self._bad = 0
        self._counts_before: dict[str, int] = {}

    def messages(self, clips: Iterable[list[Pixels]], frames_each: int) -> Iterator[Any]:
        """Yield each clip in turn, and in another encoding than the last."""
        for clip, encoding in zip(clips, itertools.cycle(ENCODINGS)):
            scene = [self._camera.message(DecodedImage.of(rgb, encoding)) for rgb in clip]
            yield from itertools.islice(itertools.cycle(scene), frames_each)

    def connect(self, node: Child) -> None:
        """Wait until the node has loaded and frames go all the way, and count from there."""

        def answers() -> bool:
            self._camera.send(self._camera.message(SMALL))
            time.sleep(0.1)
            listener = self._listener
            return all(["backend" in listener.diagnostics, listener.pictures, listener.frames])

        wait_for(answers, "the node to load", alive=[node])
        self._counts_before = self._counts_at_rest(node)

    def send(self, message: Any) -> None:
        """Send the message, or now and then a bad one in its place."""
        if (len(self._good) + self._bad + 1) % BAD_EVERY:
            self._good.append(self._camera.send(message))
        else:
            self._camera.send(BAD_FRAMES[self._bad % len(BAD_FRAMES)])
            self._bad += 1

    def report(self, node: Child) -> CameraReport:
        """Take stock, once the last frame is through."""
        first, seconds = self._good[0], (self._good[-1] - self._good[0]) / 1e9
        self._counts_at_rest(node)
        # A frame is only known to be lost when a later one arrives.
        self._good.append(self._camera.send(self._camera.message(SMALL)))
        counts, listener = self._counts_at_rest(node), self._listener
        delays = {at: listener.delays_ms[at] for at in self._good if at in listener.delays_ms}
        return CameraReport(
            self.name,
            max(seconds, 1e-3),
            good_in=len(self._good),
            bad_in=self._bad,
            counts={name: counts[name] - self._counts_before[name] for name in COUNTS},
            statuses=[listener.statuses[at] for at in self._good if at in listener.statuses],
            arrivals=[(at - first) / 1e9 + delay / 1e3 for at, delay in delays.items()],
            delays_ms=list(delays.values()),
        )

    def _counts_at_rest(self, node: Child) -> dict[str, int]:
        """Return the counts of a new report in whose second no frame came or went."""
        time.sleep(0.2)
        old = self._listener.diagnostics

        def at_rest() -> dict[str, str] | None:
            new = self._listener.diagnostics
            is_idle = new["received_hz"] == new["published_hz"] == "0.0"
            return new if new is not old and is_idle else None

        report = wait_for(at_rest, "the node to finish", alive=[node])
        return {name: int(report[name]) for name in COUNTS}


def soak(
    seconds: float,
    sizes: Sequence[tuple[int, int]],
    settings: Mapping[str, object],
    rate_hz: float = 30.0,
    scene_s: float = 5.0,
    camera_count: int = 1,
) -> Soak:
    """Run a process with the parameters `settings`, changing each scene every `scene_s`."""
    clips = [scenes.clip(label, size, frames=2) for size in sizes for label in LABELS]
    with Rig() as rig:
        cameras = [SoakCamera(rig, f"camera_{number + 1}") for number in range(camera_count)]
        node = rig.start((*NODE, *(each.option for each in cameras)), settings, QUIET)
        streams = []
        for number, camera in enumerate(cameras):
            camera.connect(node)
            # The cameras are evenly spread over the round of scenes.
            turns = itertools.islice(
                itertools.cycle(clips), number * len(clips) // camera_count, None
            )
            streams.append(camera.messages(turns, round(scene_s * rate_hz) or 1))

        memory_mb = []
        ticks = tqdm(range(max(round(seconds * rate_hz), 1)), unit="frame", disable=None)
        for _, messages in zip(ticks, paced(zip(*streams, strict=True), rate_hz), strict=False):
            require_running([node])
            memory_mb.append(node.memory_mb())
            for camera, message in zip(cameras, messages, strict=True):
                camera.send(message)
        reports = [camera.report(node) for camera in cameras]
        peak_mb = node.memory_mb(peak=True)
        node.stop()
    return Soak(reports, memory_mb, peak_mb, node.returncode)
