"""The share of hazy frames at 30 Hz that arrive restored, and what an idle node costs.

Run it as `python benchmarks/delivery.py [local] [stock] [idle]`.
"""

import itertools
import statistics
import sys
import time

from ros_weather_restore import Restorer
from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
from ros_weather_restore.ros.tools.listener import Listener, wait_for
from ros_weather_restore.ros.tools.rig import NODE, QUIET, Rig
from ros_weather_restore.synthesis import scenes

SIZES = [(1280, 720), (1920, 1080)]
RATE_HZ, WARM_UP, FRAMES = 30, 150, 600
# The node asks for the buffer that a stock kernel would grant, and chooses its profile by it.
STOCK_NODE = (
    "-c",
    "import sys; from ros_weather_restore.ros import sockets; sockets.cap = lambda: 212992;"
    "sockets.may_exceed_cap = lambda: False;"
    "from ros_weather_restore.cli.main import main; main(['node', *sys.argv[1:]])",
)


def deliver(program: tuple[str, ...], size: tuple[int, int], *, reliable: bool) -> str:
    """Stream from a camera with no DDS profile to a reliable subscriber with none."""
    with Rig() as rig:
        camera, listener = CameraPublisher(rig.node, reliable=reliable), Listener(rig.node)
        message = camera.message(DecodedImage.of(scenes.clip("haze", size)[0], "bgr8"))
        node = rig.start(program, {"weather": "haze"}, QUIET)
        wait_for(lambda: listener.settled, "the node", alive=[node])
        stream = paced(itertools.repeat(message, WARM_UP + FRAMES), RATE_HZ)
        stamps = [camera.send(each) for each in stream][WARM_UP:]
        time.sleep(0.5)
        delays = [listener.delays_ms[stamp] for stamp in listener.restored(stamps, "haze")]
        memory = f"{node.memory_mb():.0f} MB, peak {node.memory_mb(peak=True):.0f}"
    median = f"{statistics.median(delays):.1f} ms" if delays else "-"
    return f"{len(delays)} of {FRAMES}, median {median}, {memory}"


def idle_share() -> float:
    """Return the share of one core that a node with no camera uses."""
    with Rig() as rig:
        listener, node = Listener(rig.node), rig.start(ros_args=QUIET)
        wait_for(lambda: listener.settled, "the node", alive=[node])
        before = node.cpu_seconds()
        time.sleep(10)
        return (node.cpu_seconds() - before) / 10


if __name__ == "__main__":
    parts = sys.argv[1:] or ["local", "stock", "idle"]
    restorer = Restorer("haze")
    for each in SIZES:
        restorer.prepare(*each)
    programs = {"local": NODE, "stock": STOCK_NODE}
    for cap, size, reliable in itertools.product(programs, SIZES, (True, False)):
        if cap in parts:
            outcome = deliver(programs[cap], size, reliable=reliable)
            print(f"{cap} cap, {size[1]}p, {reliable=}: {outcome}", flush=True)
    if "idle" in parts:
        print(f"idle: {idle_share():.1%} of one core")
