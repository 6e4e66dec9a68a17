"""Time reading, restoring and writing a recording one by one, and then overlapped as `run` does.

    python benchmarks/recordings.py RECORDING... [--topic TOPIC] [--weather haze] [--sequence]

The separate timings hold the whole recording in memory, so give it a few hundred frames.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ros_weather_restore import Restorer
from ros_weather_restore.cli.options import add_settings
from ros_weather_restore.cli.recording_options import add_recording_options, request_from
from ros_weather_restore.evaluation.tables import table
from ros_weather_restore.recordings.frames import fail
from ros_weather_restore.recordings.jobs import Request, open_job
from ros_weather_restore.recordings.prefetch import Streams, overlapped
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.memory import keep_frame_memory

PARTS = ("read", "restore", "write")
ROUNDS = 2
Times = dict[str, list[float]]


@contextmanager
def timed(name: str, times: Times) -> Iterator[None]:
    """Record the block's wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    times[name].append(time.perf_counter() - wall)
    times[f"{name} cpu"].append(time.process_time() - cpu)


def one_by_one(request: Request, streams: Streams, times: Times) -> int:
    """Time each part with the machine to itself, and return the number of frames."""
    with ExitStack() as stack:
        with timed("read", times):
            steps = list(stack.enter_context(open_job(request)).steps)
        with timed("restore", times):
            outcomes = [streams(step.frame) if step.frame else None for step in steps]
        with timed("write", times):
            for step, outcome in zip(steps, outcomes, strict=True):
                step.finish(outcome)
            stack.close()
    restored = [bool(outcome.result.applied) for outcome in outcomes if outcome]
    if not all(restored):
        raise SystemExit(f"{request.source}: not every frame was restored. Name a --weather.")
    return len(restored)


def measure(source: Path, arguments: argparse.Namespace) -> list[str]:
    """Return a row of best times, in milliseconds a frame, with CPU time in brackets."""
    times: Times = defaultdict(list)
    restorer = Restorer(**Settings.pick(vars(arguments)).as_dict())
    with TemporaryDirectory() as folder, closing(restorer):
        output, streams = Path(folder, source.name), Streams(restorer, fail)
        request = request_from(source, arguments, output=output)
        for _ in range(ROUNDS):
            frames = one_by_one(request, streams, times)
            with timed("whole", times), open_job(request) as job:
                for step, outcome in overlapped(job.steps, streams):
                    step.finish(outcome)
    each = {name: 1000 * min(values) / frames for name, values in times.items()}
    ratio = each["whole"] / max(each[part] for part in PARTS)
    columns = [f"{each[name]:.1f} ({each[f'{name} cpu']:.1f})" for name in (*PARTS, "whole")]
    return [source.name, *columns, f"{ratio:.2f}"]


def main() -> None:
    """Print a row for each recording."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+")
    add_recording_options(parser)
    add_settings(parser, Settings)
    parser.set_defaults(overwrite=True)
    arguments = parser.parse_args()
    keep_frame_memory()
    header = ["recording", *PARTS, "overlapped", "to the slowest"]
    print(table(header, [measure(source, arguments) for source in arguments.recordings]))


if __name__ == "__main__":
    main()
