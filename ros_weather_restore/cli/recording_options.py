"""The options of the commands that work through a recording."""

import argparse
import math
from pathlib import Path
from typing import Any

from ros_weather_restore.cli.options import add_settings
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.settings import CameraSettings

SEQUENCE_RATE_HZ = 30.0


def add_recording_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `request_from` reads."""
    add = parser.add_argument_group("recordings").add_argument
    add("--topic", action="append", default=[], help="a bag's camera; repeat it for several")
    since = "in seconds since the recording's start"
    add("--start", type=float, default=0.0, metavar="S", help=f"where to begin, {since}")
    add("--end", type=float, default=math.inf, metavar="S", help=f"where to stop, {since}")
    add("--sequence", action="store_true", help="a folder is one camera's frames, not stills")
    add(
        "--rate",
        type=float,
        metavar="HZ",
        help=f"a sequence's rate (default: {SEQUENCE_RATE_HZ:g})",
    )
    add("--overwrite", action="store_true", help="replace existing outputs; never the input")
    add_settings(parser, CameraSettings)


def request_from(source: Path, arguments: argparse.Namespace, **more: Any) -> Request:
    """Return the request that the options make. `more` are its other fields."""
    rate = arguments.rate
    if rate is not None and not 0 < rate < math.inf:
        raise MediaError(f"--rate {rate:g} is not a number of frames a second.")
    return Request(
        source,
        overwrite=arguments.overwrite,
        topics=arguments.topic,
        stretch=Stretch(arguments.start, arguments.end),
        rate_hz=rate or (SEQUENCE_RATE_HZ if arguments.sequence else None),
        camera=CameraSettings.pick(vars(arguments)),
        **more,
    )
