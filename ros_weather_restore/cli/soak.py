"""`weather-restore soak`: a long run of changing weather, sizes and bad frames."""

from contextlib import closing

from ros_weather_restore.cli.options import add_settings, frame_size, parser_for
from ros_weather_restore.settings import Option, Settings

MINUTES = Option("minutes", 15.0, "how long to stream", limits=(0.01, 1440))
RATE = Option("rate", 30.0, "frames a second", limits=(0.1, 1000))
CAMERAS = Option("cameras", 1, "how many cameras share the process", limits=(1, 8))
SIZES = [(640, 480), (1280, 720), (1920, 1080)]


def main(argv: list[str]) -> int:
    """Print frames in and out, latency and memory. Fails if the node does."""
    parser = parser_for("soak")
    for each in (MINUTES, RATE, CAMERAS):
        parser.add_argument(f"--{each.name}", default=each.default, help=each.help)
    parser.add_argument(
        "--size", type=frame_size, action="append", help="WxH; may repeat (default: 480p to 1080p)"
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="also fail unless each camera is steadily restored, and its counts add up",
    )
    add_settings(parser, Settings)
    arguments = parser.parse_args(argv)
    seconds, rate_hz = 60 * float(MINUTES.parse(arguments.minutes)), RATE.parse(arguments.rate)
    settings, sizes = Settings.pick(vars(arguments)), arguments.size or SIZES
    count = int(CAMERAS.parse(arguments.cameras))

    from ros_weather_restore.restorer import Restorer
    from ros_weather_restore.ros.tools.soak import soak

    if settings.build_engines:  # As before a flight.
        with closing(Restorer(**settings.as_dict())) as restorer:
            for size in sizes:
                restorer.prepare(*size)
    outcome = soak(seconds, sizes, settings.as_dict(), float(rate_hz), camera_count=count)
    print(outcome)
    failed = outcome.exit_code != 0 or not all(each.arrivals for each in outcome.cameras)
    if arguments.strict and not all(each.passed for each in outcome.cameras):
        failed = True
    return int(failed)
