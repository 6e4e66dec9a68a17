"""`weather-restore node`: the ROS 2 node."""

import os
import sys
import traceback

from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.ros.options import (
    CANNOT_START,
    OPTIONS,
    NodeSettings,
    parse_before_ros_args,
)
from ros_weather_restore.ros.signals import stop_requested
from ros_weather_restore.settings import Settings, Value
from ros_weather_restore.system.installation import explain


def main(argv: list[str]) -> int:
    """Run the node until a signal, and end the process."""
    stopped = stop_requested()
    given, ros_args = _parse(argv)
    code = CANNOT_START
    try:
        from ros_weather_restore.ros import process
        from ros_weather_restore.ros.node import WeatherRestoreNode

        with process.running(lambda: WeatherRestoreNode(**given), ros_args) as node:
            process.spin(node, lambda: stopped() or node.failure is not None)
            if node.failure:
                raise node.failure
        code = 0
    except (WeatherRestoreError, ModuleNotFoundError) as error:
        cause = explain(error) if isinstance(error, ModuleNotFoundError) else error
        print(f"weather-restore node: {cause}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
        code = os.EX_SOFTWARE
    sys.stderr.flush()
    # A normal exit would wait for a hung stage, or abort inside one that is still running.
    os._exit(code)


def _parse(argv: list[str]) -> tuple[dict[str, Value], list[str]]:
    """Return the options that were given, and the ROS arguments."""
    parser = parser_for("node")
    parser.epilog = "Then: --ros-args -r image:=TOPIC -p NAME:=VALUE --params-file FILE ..."
    for group in (Settings, NodeSettings):
        add_settings(parser, group)
    parser.set_defaults(**dict.fromkeys(OPTIONS))
    arguments, ros_args = parse_before_ros_args(parser, argv)
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return given, ros_args
