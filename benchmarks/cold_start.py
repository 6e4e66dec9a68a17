"""How soon a 720p stream at 30 Hz is restored at full rate, on an empty cache and on a full one.

Run it as `python benchmarks/cold_start.py [python] [node] [respawn]`, on a quiet machine.

python    a Restorer, which takes the camera's newest frame whenever it is free
node      the camera starts once the node has loaded
respawn   the camera is streaming when the node starts, so importing torch counts too

The full rate is that of the restored frames in the last two seconds. It is reached with the first
restored frame after which 95% of it holds for two seconds. Times run from the first frame.
"""

import itertools
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from ros_weather_restore import Restorer
from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.synthesis import scenes
from ros_weather_restore.system.memory import keep_frame_memory
from ros_weather_restore.system.threads import limit_threads

SIZE, RATE_HZ, SECONDS = (1280, 720), 30, 12
WINDOW, NEARLY = 2 * RATE_HZ, 0.95


def in_python(weather: str) -> list[bool]:
    """Return whether each of the camera's frames was restored."""
    keep_frame_memory()
    limit_threads(2)
    frames, restorer = scenes.clip(weather, SIZE), Restorer(weather, backend="cpu")
    restored, index, start = [False] * (SECONDS * RATE_HZ), 0, time.monotonic()
    while index < len(restored):
        time.sleep(max(start + index / RATE_HZ - time.monotonic(), 0))
        result = restorer(frames[index % len(frames)], stamp=index / RATE_HZ)
        restored[index] = weather in result.applied
        index = max(index + 1, int((time.monotonic() - start) * RATE_HZ))
    restorer.close()
    return restored


def in_node(weather: str, camera_first: bool) -> list[bool]:
    """Return the same for the node, from the first frame that it answered."""
    from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
    from ros_weather_restore.ros.tools.listener import Listener, wait_for
    from ros_weather_restore.ros.tools.rig import QUIET, Rig

    with Rig() as rig:
        camera, listener = CameraPublisher(rig.node), Listener(rig.node)
        messages = [camera.message(DecodedImage.of(rgb)) for rgb in scenes.clip(weather, SIZE)]
        node = rig.start(parameters={"weather": weather, "backend": "cpu"}, ros_args=QUIET)
        if not camera_first:
            wait_for(lambda: "backend" in listener.diagnostics, "the node", alive=[node])
        stream = itertools.islice(itertools.cycle(messages), SECONDS * RATE_HZ)
        stamps = [camera.send(message) for message in paced(stream, RATE_HZ)]
        time.sleep(0.5)
        restored = listener.restored(stamps, weather)
        return [stamp in restored for stamp in stamps if stamp >= min(listener.statuses)]


def summary(restored: Sequence[bool]) -> str:
    """Say what the full rate is, and when it was reached."""
    full = sum(restored[-WINDOW:])
    for index, is_restored in enumerate(restored):
        if full and is_restored and sum(restored[index : index + WINDOW]) >= NEARLY * full:
            return f"{RATE_HZ * full / WINDOW:.0f} Hz after {index / RATE_HZ:.1f} s"
    return "no frame was restored at the end"


def measure(way: str, weather: str) -> str:
    """Start a new process on the cache that the environment names."""
    if way != "python":
        return summary(in_node(weather, camera_first=way == "respawn"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return summary(process.submit(in_python, weather).result())


if __name__ == "__main__":
    ways = sys.argv[1:] or ["python", "node", "respawn"]
    for each in itertools.product(ways, ("haze", "rain")):
        with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
            for cache in ("empty", "full"):
                print(f"{', '.join(each)}, {cache} cache: {measure(*each)}", flush=True)
