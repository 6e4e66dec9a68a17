"""Stream changing weather, sizes, encodings and bad frames through the node, and take stock."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sensor_msgs.msg import Image
from tqdm import tqdm

from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.result import LABELS
from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
from ros_weather_restore.ros.tools.listener import Listener, require_running, wait_for
from ros_weather_restore.ros.tools.rig import QUIET, Rig
from ros_weather_restore.synthesis import scenes

ENCODINGS = ("rgb8", "bgr8", "bgra8", "mono8", "rgb8")
BAD_EVERY = 100
BAD_FRAMES = (
    Image(height=4, width=4, step=12, encoding="rgb8", data=bytes(20)),
    Image(height=4, width=4, step=4, encoding="rgb8", data=bytes(48)),
    Image(encoding="rgb8"),
    Image(height=4, width=4, step=8, encoding="16UC1", data=bytes(32)),
    Image(height=4, width=4, step=4, encoding="h264", data=bytes(16)),
    Image(height=60_000, width=60_000, step=180_000, encoding="rgb8"),
)


@dataclass(frozen=True)
class Soak:
    """The outcome. `outcomes` counts the frames out by their `applied`, or else `skipped`."""

    good_in: int
    bad_in: int
    delays_ms: list[float]
    outcomes: Counter[str]
    diagnostics: dict[str, str]
    memory_mb: list[float]
    peak_mb: float
    exit_code: int

    def __str__(self) -> str:
        out = len(self.delays_ms)
        delays = np.percentile(self.delays_ms or [0], [50, 99, 100])
        fifths = [max(part) for part in np.array_split(self.memory_mb, 5) if len(part)]
        drops = [f"{self.diagnostics[key]} {key}" for key in ("bad", "superseded", "lost")]
        return "\n".join(
            [
                f"frames in   {self.good_in} good, {self.bad_in} bad",
                f"frames out  {out} ({out / self.good_in:.2%})",
                *(f"            {n} {outcome}" for outcome, n in self.outcomes.most_common()),
                f"dropped     {', '.join(drops)}",
                "latency     median {:.1f} ms, 99% {:.1f} ms, worst {:.1f} ms".format(*delays),
                f"memory      most in each fifth {', '.join(f'{mb:.0f}' for mb in fifths)} MB; "
                f"peak {self.peak_mb:.0f} MB",
                f"exit code   {self.exit_code}",
            ]
        )


def soak(
    seconds: float,
    sizes: Sequence[tuple[int, int]],
    settings: Mapping[str, object],
    rate_hz: float = 30.0,
    scene_s: float = 5.0,
) -> Soak:
    """Run a node with the parameters `settings`, changing the scene every `scene_s`."""
    clips = [scenes.clip(label, size, frames=2) for size in sizes for label in LABELS]
    with Rig() as rig:
        camera = CameraPublisher(rig.node)
        listener = Listener(rig.node)
        node = rig.start(parameters=settings, ros_args=QUIET)
        wait_for(lambda: "backend" in listener.diagnostics, "the node to load", alive=[node])

        def messages() -> Iterator[Any]:
            for clip, encoding in zip(itertools.cycle(clips), itertools.cycle(ENCODINGS)):
                scene = [camera.message(DecodedImage.of(rgb, encoding)) for rgb in clip]
                yield from itertools.islice(itertools.cycle(scene), round(scene_s * rate_hz) or 1)

        good, memory_mb, bad = [], [], itertools.cycle(BAD_FRAMES)
        ticks = tqdm(range(1, max(round(seconds * rate_hz), 1) + 1), unit="frame", disable=None)
        for tick, message in zip(ticks, paced(messages(), rate_hz), strict=False):
            require_running([node])
            memory_mb.append(node.memory_mb())
            if tick % BAD_EVERY:
                good.append(camera.send(message))
            else:
                camera.send(next(bad))
        time.sleep(2.0)
        peak_mb = node.memory_mb(peak=True)
        node.stop()
    statuses = [listener.statuses[stamp] for stamp in good if stamp in listener.statuses]
    return Soak(
        good_in=len(good),
        bad_in=len(memory_mb) - len(good),
        delays_ms=[listener.delays_ms[stamp] for stamp in good if stamp in listener.delays_ms],
        outcomes=Counter(
            f"restored: {s['applied']}" if s["applied"] else f"untouched: {s['skipped']}"
            for s in statuses
        ),
        diagnostics=listener.diagnostics,
        memory_mb=memory_mb,
        peak_mb=peak_mb,
        exit_code=node.returncode,
    )
