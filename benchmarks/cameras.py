"""What a second and a third camera add to the node's memory.

    python benchmarks/cameras.py [--size 1920x1080] [--weather rain] [--tier fast] [--rate 10]

All cameras send at the same instant, which is the worst case: their frames are in work together.
"""

import argparse
import itertools
from contextlib import closing

from ros_weather_restore import Restorer
from ros_weather_restore.cli.options import frame_size
from ros_weather_restore.evaluation.speed.cases import EXPECTED, Case
from ros_weather_restore.evaluation.tables import table
from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.tools.camera import CameraPublisher, paced
from ros_weather_restore.ros.tools.listener import Listener, wait_for
from ros_weather_restore.ros.tools.rig import NODE, QUIET, Rig

FRAMES = 30


def measure(case: Case, cameras: int, rate_hz: float) -> tuple[float, float]:
    """Return the resident and the peak MB, once every camera has had FRAMES frames restored."""
    names = [f"camera{index}" for index in range(cameras)]
    with Rig() as rig:
        publishers = [CameraPublisher(rig.node, f"{name}/raw") for name in names]
        listeners = [Listener(rig.node, namespace=name) for name in names]
        options = [f"--camera={rig.namespace}/{name}=raw" for name in names]
        node = rig.start((*NODE, *options), {**case.settings, "max_latency_ms": 10_000}, QUIET)
        wait_for(lambda: all(each.settled for each in listeners), "the nodes", alive=[node])
        messages = [publishers[0].message(DecodedImage.of(rgb)) for rgb in case.frames()]
        stream = paced(itertools.cycle(messages), rate_hz)
        stages = ",".join(EXPECTED[case.weather])

        def send_and_count() -> bool:
            message = next(stream)
            for publisher in publishers:
                publisher.send(message)
            return all(len(e.restored(list(e.statuses), stages)) >= FRAMES for e in listeners)

        wait_for(send_and_count, f"{FRAMES} frames with {stages}", 300, [node])
        return node.memory_mb(), node.memory_mb(peak=True)


def main() -> None:
    """Print the memory with one, two and three cameras."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=frame_size, default=(1920, 1080), metavar="WxH")
    parser.add_argument("--weather", choices=("haze", "rain", "snow"), default="rain")
    parser.add_argument("--tier", choices=("fast", "quality"), default="fast")
    parser.add_argument("--rate", type=float, default=10.0, metavar="HZ", help="of each camera")
    arguments = parser.parse_args()
    case = Case(arguments.weather, arguments.size, {"tier": arguments.tier})
    with closing(Restorer(tier=arguments.tier)) as restorer:
        restorer.prepare(*case.size)  # Fills the cache, so that the node compiles nothing.
    rows, last_peak = [], None
    for cameras in (1, 2, 3):
        resident, peak = measure(case, cameras, arguments.rate)
        added = "" if last_peak is None else f"{peak - last_peak:.0f}"
        rows.append([str(cameras), f"{resident:.0f}", f"{peak:.0f}", added])
        last_peak = peak
    print(table(["cameras", "resident MB", "peak MB", "peak added"], rows))


if __name__ == "__main__":
    main()
