"""Run a node for each camera in this process, where they share one set of networks.

Each node has a thread and a ROS context of its own. A context is a DDS participant, with its own
socket buffer and shared memory: cameras that fire together would overflow a common one.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from threading import Thread

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros import process
from ros_weather_restore.ros.node import WeatherRestoreNode
from ros_weather_restore.settings import Value


def run_nodes(
    cameras: Sequence[tuple[str, str]],
    overrides: Mapping[str, Value],
    ros_args: Sequence[str],
    stopped: Callable[[], bool],
    on_failure: Callable[[BaseException], None],
) -> None:
    """Run until `stopped`, or until every node has failed. A failure ends only its own node.

    A camera is a namespace and an image topic. With none, `ros_args` place a single node.
    """
    make_node = partial(WeatherRestoreNode, overrides)
    remappings = [
        ["--ros-args", "-r", f"__ns:={namespace}", "-r", f"image:={topic}"]
        for namespace, topic in cameras
    ]

    def serve(node: WeatherRestoreNode, cleanup: ExitStack) -> None:
        try:
            with cleanup:
                process.spin(node, lambda: stopped() or node.failure is not None)
                if node.failure:
                    raise node.failure
        except Exception as error:
            on_failure(error)

    threads = []
    for own_args in remappings or [[]]:
        cleanup = ExitStack()
        try:
            node = cleanup.enter_context(process.running(make_node, [*own_args, *ros_args]))
        except SettingsError as error:
            on_failure(error)
            continue
        threads.append(Thread(target=serve, args=(node, cleanup), name="node"))
        threads[-1].start()
    for thread in threads:
        while thread.is_alive():
            thread.join(process.POLL_S)  # Python handles signals in this thread, when it wakes.
