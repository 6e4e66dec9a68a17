"""weather-restore compile: fill the engine cache before a flight."""

import time
from contextlib import closing

from ros_weather_restore.cli.options import add_settings, frame_size, parser_for
from ros_weather_restore.errors import BackendError
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.paths import cache_folder


def main(argv: list[str]) -> int:
    """Build every engine that the given settings can need at the given sizes."""
    parser = parser_for("compile")
    parser.add_argument(
        "--size", type=frame_size, action="append", required=True, metavar="WxH", help="may repeat"
    )
    add_settings(parser, Settings, without=["weather", "strength", "bypass", "build_engines"])
    arguments = parser.parse_args(argv)
    settings = Settings.pick(vars(arguments))

    from ros_weather_restore.restorer import Restorer

    for width, height in arguments.size:
        start = time.monotonic()
        with closing(Restorer(**settings.as_dict())) as restorer:
            print(f"{width}x{height} on {restorer.backend} ({restorer.backend_reason})", flush=True)
            restorer.prepare(width, height)
        with closing(Restorer(**settings.changed(build_engines=False).as_dict())) as restorer:
            try:
                restorer.prepare(width, height)
            except BackendError as error:
                raise BackendError(
                    f"the engines were built, but not stored: {cache_folder()} is full or "
                    "read-only. Set XDG_CACHE_HOME to another folder."
                ) from error
        print(f"ready in {cache_folder()} after {time.monotonic() - start:.0f} s")
    return 0
