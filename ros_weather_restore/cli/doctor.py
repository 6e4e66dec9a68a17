"""`weather-restore doctor`: check this machine, and with --topic a live camera."""

from collections.abc import Iterable

from ros_weather_restore.cli.checks.machine import Finding, engines, examine
from ros_weather_restore.cli.options import add_settings, frame_size, parser_for
from ros_weather_restore.ros.options import NodeSettings
from ros_weather_restore.settings import Option, Settings

SECONDS = Option("seconds", 10.0, "how long to watch the camera", limits=(2, 3600))


def main(argv: list[str]) -> int:
    """Print each finding with its fix. Fails if one does; a warning alone does not."""
    parser = parser_for("doctor")
    parser.add_argument("--topic", help="a live camera topic: check delivery, latency and engines")
    parser.add_argument("--seconds", default=SECONDS.default, help=SECONDS.help)
    parser.add_argument("--size", type=frame_size, help="WxH: check that its engines are cached")
    add_settings(parser, Settings, without=("bypass", "build_engines"))
    add_settings(parser, NodeSettings, without=("autostart",))
    arguments = parser.parse_args(argv)
    settings, node_settings = Settings.pick(vars(arguments)), NodeSettings.pick(vars(arguments))
    seconds = float(SECONDS.parse(arguments.seconds))

    passed = _show(examine(settings))
    if passed and arguments.size:
        passed = _show([engines(settings, *arguments.size)])
    if passed and arguments.topic:
        from ros_weather_restore.cli.checks.camera import preflight

        passed = _show(preflight(arguments.topic, seconds, settings, node_settings))
    return 0 if passed else 1


def _show(findings: Iterable[Finding]) -> bool:
    passed = True
    for finding in findings:
        print(finding, flush=True)
        passed &= finding.level != "FAIL"
    return passed
