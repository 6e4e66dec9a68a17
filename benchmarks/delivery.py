"""The share of 720p frames at 30 Hz that get through the node, and what an idle node costs.

Run it as `python benchmarks/delivery.py [local] [stock] [privileged] [idle]`. The node is in
bypass, so that only the transport counts. `privileged` needs CAP_NET_ADMIN.
"""

import itertools
import statistics
import sys
import time

from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
from ros_weather_restore.ros.tools.listener import Listener, wait_for
from ros_weather_restore.ros.tools.rig import QUIET, Rig
from ros_weather_restore.synthesis import scenes

SIZE = (1280, 720)
RATE_HZ, WARM_UP, FRAMES = 30, 90, 300
# Whatever this machine allows, the node gets the buffers of a stock kernel, or of an ordinary user.
STOCK = (
    "sockets.cap = lambda: 212992; os.environ['CYCLONEDDS_URI'] = "
    "'<Internal><SocketReceiveBufferSize max=\"212992B\"/></Internal>'"
)
UNPRIVILEGED = "sockets.may_exceed_cap = lambda: False"
MACHINES = {"local": [UNPRIVILEGED], "stock": [STOCK, UNPRIVILEGED], "privileged": [STOCK]}


def deliver(machine: str, *, reliable: bool) -> str:
    """Stream from a camera with no DDS profile to a reliable subscriber."""
    lines = [
        "import os, sys",
        "from ros_weather_restore.ros import sockets",
        *MACHINES[machine],
        "from ros_weather_restore.cli.main import main",
        "main(['node', *sys.argv[1:]])",
    ]
    with Rig() as rig:
        camera, listener = CameraPublisher(rig.node, reliable=reliable), Listener(rig.node)
        message = camera.message(DecodedImage.of(scenes.clip("haze", SIZE)[0], "bgr8"))
        parameters = {"bypass": True, "build_engines": False}
        node = rig.start(("-c", "\n".join(lines)), parameters, QUIET)
        wait_for(lambda: listener.settled, "the node", alive=[node])
        stream = paced(itertools.repeat(message, WARM_UP + FRAMES), RATE_HZ)
        stamps = [camera.send(each) for each in stream][WARM_UP:]
        time.sleep(0.5)
        delays = [listener.delays_ms[stamp] for stamp in stamps if stamp in listener.delays_ms]
    median = f"{statistics.median(delays):.1f} ms" if delays else "-"
    return f"{len(delays)} of {FRAMES}, median {median}"


def idle_share() -> float:
    """Return the share of one core that a node with no camera uses."""
    with Rig() as rig:
        listener, node = Listener(rig.node), rig.start(ros_args=QUIET)
        wait_for(lambda: listener.settled, "the node", alive=[node])
        before = node.cpu_seconds()
        time.sleep(10)
        return (node.cpu_seconds() - before) / 10


if __name__ == "__main__":
    parts = sys.argv[1:] or [*MACHINES, "idle"]
    for machine, reliable in itertools.product(MACHINES, (True, False)):
        if machine in parts:
            outcome = deliver(machine, reliable=reliable)
            print(f"{machine}, {reliable=}: {outcome}", flush=True)
    if "idle" in parts:
        print(f"idle: {idle_share():.1%} of one core")
