"""What the commands that work through a recording share: options, faults and progress."""

import argparse
import math
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.prefetch import Outcome, Streams, overlapped
from ros_weather_restore.settings import CameraSettings

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

SEQUENCE_RATE_HZ = 30.0
BAR = "{percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} {unit} [{elapsed}<{remaining}]"


class Faults(list[str]):
    """The files and frames that were skipped."""

    def __call__(self, error: MediaError) -> None:
        """Name a fault at once, and keep it for the exit code and the report."""
        self.append(str(error))
        tqdm.write(f"weather-restore: {error}", file=sys.stderr)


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
    (depth,) = CameraSettings.options()
    add("--bit-depth", "--bit_depth", default=depth.default, metavar="BITS", help=depth.help)
    add("--overwrite", action="store_true", help="replace existing outputs; never the input")


def request_from(
    source: Path, arguments: argparse.Namespace, faults: Faults, **more: Any
) -> Request:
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
        bit_depth=CameraSettings.pick(vars(arguments)).bit_depth,
        on_error=faults,
        **more,
    )


@contextmanager
def tidy_exit() -> Iterator[None]:
    """Make `kill` and a closed terminal unwind like Ctrl-C, so that no draft is left behind."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.SIG_DFL)
                signal.signal(number, signal.default_int_handler)
        yield


@contextmanager
def outcomes(request: Request, job: Job, restorer: "Restorer") -> Iterator[Iterator[Outcome]]:
    """Run the job under a progress bar, yielding each frame's outcome once it is written."""
    with ExitStack() as stack:
        streams = stack.enter_context(closing(Streams(restorer, request.on_error)))
        steps = stack.enter_context(closing(overlapped(job.steps, streams)))
        layout = BAR if job.total else "{n:.0f} {unit} [{elapsed}]"
        bar = tqdm(total=job.total, unit=job.unit, bar_format=layout, leave=False, disable=None)
        stack.enter_context(bar)

        def finished() -> Iterator[Outcome]:
            frames = 0
            for step, outcome in steps:
                step.finish(outcome)
                bar.update(min(step.done, job.total or math.inf) - bar.n)
                if outcome:
                    frames += 1
                    yield outcome
            if not frames:
                cut = " between --start and --end" if request.stretch != Stretch() else ""
                raise MediaError(f"{request.source} has no readable frame{cut}.")

        yield finished()
