"""weather-restore bench: time each weather, tier, backend and interface, beside the peers."""

import argparse
import importlib.util
from collections.abc import Iterable, Iterator

from ros_weather_restore.backends import BEST_FIRST, open_backend
from ros_weather_restore.cli.options import add_settings, frame_size, parser_for
from ros_weather_restore.errors import BackendError
from ros_weather_restore.evaluation.speed import interfaces, peers
from ros_weather_restore.evaluation.speed.cases import EXPECTED, Case, Timing
from ros_weather_restore.networks.particles import TIERS
from ros_weather_restore.result import PARTICLES
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.threads import limit_threads

SIZES = [(640, 480), (1280, 720), (1920, 1080), (3840, 2160)]
INTERFACES = ("python", "node", "run")
PEERS = {"aod_net": "AOD-Net", "clahe": "CLAHE", "dcp": "dark channel"}
YARDSTICK = ("AOD-Net", "eager torch")
COLUMNS = (
    *("size", "backend", "what", "through", "median ms", "p99 ms", "x AOD-Net"),
    *("counted", "peak MB", "start s", "notes"),
)


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("bench")
    add = parser.add_argument
    add("--size", type=frame_size, nargs="+", action="extend", metavar="WxH", help="(480p to 4K)")
    add("--weather", choices=EXPECTED, nargs="+", default=[*EXPECTED])
    add("--tier", choices=TIERS, nargs="+", default=[*TIERS])
    add("--backend", choices=BEST_FIRST, nargs="+", help="(all that are available)")
    add("--through", choices=INTERFACES, nargs="+", default=INTERFACES)
    add("--seconds", type=float, default=3.0, help="for each row (%(default)g)")
    add_settings(parser, Settings, without=Settings().as_dict().keys() - {"threads", "models"})
    return parser


def _available(wanted: list[str] | None) -> Iterator[str]:
    for name in wanted or BEST_FIRST:
        try:
            open_backend(name).close()
        except BackendError as error:
            if wanted:
                raise
            print(f"not timed: {name} ({error})")
        else:
            yield name


def _rows(
    size: tuple[int, int], settings: dict[str, object], arguments: argparse.Namespace
) -> Iterator[tuple[str, str, Timing]]:
    """Yield what, through which interface, and its timing. Eager AOD-Net comes first."""
    seconds, gpu = arguments.seconds, settings["backend"] != "cpu"
    hazy = Case("haze", size, settings)
    methods = [(title, peers.method(hazy, name, seconds)) for name, title in PEERS.items()]
    yield *YARDSTICK, peers.aod_net_eager(hazy, "cuda" if gpu else "cpu", seconds)
    yield from ((title, "its stage", timing) for title, timing in methods)
    for weather in arguments.weather:
        tiered = weather in PARTICLES
        for tier in arguments.tier if tiered else ["fast"]:
            case = Case(weather, size, {**settings, "tier": tier})
            what = f"{weather} + veil, {tier}" if tiered else weather
            if gpu and weather != "clear":
                yield what, "eager torch", peers.ours_eager_on_gpu(case, seconds)
            python = interfaces.through_python(case, seconds)
            if "python" in arguments.through or not python.milliseconds:
                yield what, "python", python
            if "node" in arguments.through and python.milliseconds:
                yield what, "node", interfaces.through_node(case, seconds, python.percentile(50))
            if "run" in arguments.through and python.milliseconds:
                yield what, "run", interfaces.through_run(case, seconds, python.percentile(50))


def _print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(argv: list[str]) -> int:
    """Print a Markdown table, row by row."""
    arguments = _parser().parse_args(argv)
    checked = Settings(threads=arguments.threads, models=arguments.models)
    limit_threads(checked.threads)
    if "node" in arguments.through and not importlib.util.find_spec("rclpy"):
        print("not timed: the node (rclpy is not installed)")
        arguments.through = [name for name in arguments.through if name != "node"]
    backends = [*_available(arguments.backend)]
    _print_row(COLUMNS)
    _print_row("---" for _ in COLUMNS)
    for backend in backends:
        settings: dict[str, object] = {"backend": backend, "threads": checked.threads}
        settings |= {"models": checked.models} if checked.models else {}
        for size in arguments.size or SIZES:
            baseline = 0.0
            for what, through, timing in _rows(size, settings, arguments):
                median = timing.percentile(50)
                if (what, through) == YARDSTICK:
                    baseline = median
                cells = (
                    *(f"{size[0]}x{size[1]}", backend, what, through),
                    *(f"{median:.2f}", f"{timing.percentile(99):.2f}"),
                    f"{baseline / median:.1f}" if median else "",
                    f"{len(timing.milliseconds)}/{timing.frames}",
                    f"{timing.peak_mb:.0f}" if timing.peak_mb else "",
                    f"{timing.start_s:.1f}" if timing.start_s else "",
                    timing.notes,
                )
                _print_row(cells)
    return 0
