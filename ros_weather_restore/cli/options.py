"""Command-line options from the settings' declaration."""

import argparse
import re
from collections.abc import Collection

from ros_weather_restore.cli.main import COMMANDS
from ros_weather_restore.imaging.pixels import MAX_SIDE
from ros_weather_restore.settings import Declaration


def parser_for(command: str) -> argparse.ArgumentParser:
    """Return an empty parser with the subcommand's name and description."""
    return argparse.ArgumentParser(prog=f"weather-restore {command}", description=COMMANDS[command])


def add_settings(
    parser: argparse.ArgumentParser, group: type[Declaration], without: Collection[str] = ()
) -> None:
    """Add one option a setting. Read them back, checked, with `group.pick(vars(arguments))`."""
    for each in group.options():
        if each.name in without:
            continue
        switch = isinstance(each.default, bool)
        parser.add_argument(
            *dict.fromkeys([f"--{each.name.replace('_', '-')}", f"--{each.name}"]),
            default=each.default,
            nargs="?" if switch else None,
            const=True if switch else None,
            metavar="|".join(each.choices) or ("BOOL" if switch else None),
            help=each.help + (f" (default: {each.default})" if each.default != "" else ""),
        )


def parse_before_ros_args(
    parser: argparse.ArgumentParser, argv: list[str]
) -> tuple[argparse.Namespace, list[str]]:
    """Parse what comes before `--ros-args`, and return the rest for rclpy."""
    split = argv.index("--ros-args") if "--ros-args" in argv else len(argv)
    return parser.parse_args(argv[:split]), argv[split:]


def frame_size(text: str) -> tuple[int, int]:
    """Read WIDTHxHEIGHT, as an argparse type."""
    found = re.fullmatch(r"\s*(\d+)\s*[xX*\u00d7]\s*(\d+)\s*", text)
    if not found or not all(0 < int(side) <= MAX_SIDE for side in found.groups()):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a size such as 1280x720, from 1 to {MAX_SIDE} pixels a side"
        )
    return int(found[1]), int(found[2])
