"""`weather-restore node`: the ROS 2 node, or one for each of several cameras."""

import argparse
import os
import re
import sys
import traceback

from ros_weather_restore.cli.options import add_settings, parse_before_ros_args, parser_for
from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.ros.options import CANNOT_START, OPTIONS, NodeSettings
from ros_weather_restore.ros.signals import stop_requested
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.installation import explain

_NAME = r"[A-Za-z_]\w*(?:/[A-Za-z_]\w*)*"


def main(argv: list[str]) -> int:
    """Run until a signal, and end the process."""
    signalled = stop_requested()
    arguments, ros_args = parse_before_ros_args(_parser(), argv)
    given = {name: getattr(arguments, name) for name in OPTIONS}
    overrides = {name: value for name, value in given.items() if value is not None}
    exit_codes = [0]

    def on_failure(error: BaseException) -> None:
        exit_codes.append(_report(error))

    def stopped() -> bool:
        # A node that crashed can only be respawned with the whole process.
        return signalled() or os.EX_SOFTWARE in exit_codes

    try:
        from ros_weather_restore.ros.cameras import run_nodes

        run_nodes(arguments.camera, overrides, ros_args, stopped, on_failure)
    except Exception as error:
        on_failure(error)
    sys.stderr.flush()
    # A normal exit would wait for a hung stage, or abort inside one that is still running.
    os._exit(max(exit_codes))


def _report(error: BaseException) -> int:
    """Print why a node failed, and return the exit code for that."""
    if not isinstance(error, WeatherRestoreError | ModuleNotFoundError):
        traceback.print_exception(error)
        return os.EX_SOFTWARE
    cause = explain(error) if isinstance(error, ModuleNotFoundError) else error
    print(f"weather-restore node: {cause}", file=sys.stderr)
    return CANNOT_START


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("node")
    parser.epilog = "Then: --ros-args -r image:=TOPIC -p NAME:=VALUE --params-file FILE ..."
    parser.add_argument(
        "--camera",
        type=_camera,
        action="append",
        default=[],
        metavar="NAMESPACE=TOPIC",
        help="run a node in this namespace on this topic; repeat it for several in one process",
    )
    for group in (Settings, NodeSettings):
        add_settings(parser, group)
    parser.set_defaults(**dict.fromkeys(OPTIONS))  # An option that is not given overrides nothing.
    return parser


def _camera(text: str) -> tuple[str, str]:
    found = re.fullmatch(rf"/?({_NAME})=(/?{_NAME})", text, re.ASCII)
    if not found:
        # Not argparse's error, whose exit code the launch file would answer by respawning.
        raise WeatherRestoreError(
            f"--camera: {text!r} is not a namespace and a topic, such as front=/front/image_raw."
        )
    return f"/{found[1]}", found[2]
