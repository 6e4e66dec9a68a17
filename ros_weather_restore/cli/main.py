"""Find the subcommand, run it, and show users' errors without a traceback.

A subcommand is a module of this package with `main(argv: list[str]) -> int`.
"""

import argparse
import importlib
import sys

from ros_weather_restore import __version__
from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.system.installation import explain

COMMANDS = {
    "node": "run the ROS 2 node",
    "demo": "stream haze, rain and snow through the node and save a before/after picture",
    "play": "publish a picture, folder, video or bag as a camera topic",
    "run": "restore a picture, folder, video or bag",
    "compare": "run several methods on the same pictures, side by side",
    "eval": "score pairs, clips, classes or a detector",
    "bench": "time the Restorer beside its peers",
    "train": "train the networks",
    "adapt": "fine-tune the networks on your own clear footage",
    "compile": "build the engines for a frame size before a flight",
    "doctor": "check this machine, and a camera topic",
    "soak": "stream changing weather, sizes and bad frames through the node",
}
INTERRUPTED = 130


def main(argv: list[str] | None = None) -> int:
    """Run `weather-restore`, and return its exit code."""
    words = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="weather-restore",
        description="Remove haze, rain and snow from camera frames.",
        epilog="commands:\n" + "\n".join(f"  {name:9}{job}" for name, job in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="add --help for more")
    command = parser.parse_args(words[:1]).command
    try:
        return int(importlib.import_module(f"{__package__}.{command}").main(words[1:]))
    except (WeatherRestoreError, OSError) as error:
        print(f"weather-restore {command}: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"weather-restore {command}: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
