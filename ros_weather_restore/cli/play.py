"""`weather-restore play`: a picture, folder, video or bag as a camera topic."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from ros_weather_restore.cli.options import add_settings, parse_before_ros_args, parser_for
from ros_weather_restore.recordings.files import MediaError, kind_of
from ros_weather_restore.recordings.frames import Frame, Stretch
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.ros.signals import stop_requested
from ros_weather_restore.settings import CameraSettings, Option

RATE = Option("rate", 30.0, "frames a second", limits=(0.01, 1000))


def main(argv: list[str]) -> int:
    """Publish the source on `image` until a signal, or once."""
    stopped = stop_requested()
    parser = parser_for("play")
    parser.epilog = "It publishes on `image`; remap that with --ros-args -r image:=TOPIC."
    parser.add_argument("source", type=Path)
    parser.add_argument("--topic", help="the camera to take from a bag that has several")
    parser.add_argument("--rate", help="frames a second (default: as recorded; 30 for pictures)")
    parser.add_argument("--start", type=float, default=Stretch.start, help="seconds into it")
    parser.add_argument("--end", type=float, default=Stretch.end, help="seconds into it")
    parser.add_argument("--once", action="store_true", help="stop at the end instead of looping")
    parser.add_argument("--transport", choices=("raw", "compressed"), default="raw")
    parser.add_argument("--best-effort", action="store_true", help="publish best effort")
    add_settings(parser, CameraSettings)
    arguments, ros_args = parse_before_ros_args(parser, argv)
    rate_hz = float(RATE.parse(arguments.rate or RATE.default))
    problems: set[str] = set()

    def skip(error: MediaError) -> None:
        if str(error) not in problems:
            print(f"skipped {error}", file=sys.stderr)
        problems.add(str(error))

    def read() -> Iterator[Frame]:
        frames = read_frames(
            arguments.source,
            topic=arguments.topic,
            stretch=Stretch(arguments.start, arguments.end),
            rate_hz=rate_hz,
            camera=CameraSettings.pick(vars(arguments)),
            on_error=skip,
        )
        if (first := next(frames, None)) is None:
            raise MediaError(f"{arguments.source}: there is no frame to play.")
        return itertools.chain([first], frames)

    from ros_weather_restore.ros import process
    from ros_weather_restore.ros.tools.camera import CameraPublisher
    from ros_weather_restore.ros.tools.player import Player, make_node

    frames = read()
    if kind_of(arguments.source) == "picture" and not arguments.once:
        frames = itertools.cycle(frames)
    with process.running(make_node, ros_args) as node:
        compressed = arguments.transport == "compressed"
        camera = CameraPublisher(node, compressed=compressed, reliable=not arguments.best_effort)
        node.get_logger().info(f"playing {arguments.source} on {camera.topic}")
        player = Player(node, camera, stopped)
        player.await_subscriber()
        while not stopped():
            player.play(frames, rate_hz, recorded_pace=not arguments.rate)
            if arguments.once:
                break
            frames = read()
        player.finish()
    return 1 if problems else 0
