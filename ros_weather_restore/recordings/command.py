"""What the commands that work through a recording share: the job, faults and progress."""

import math
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from tqdm import tqdm

from ros_weather_restore.recordings.files import MediaError, kind_of
from ros_weather_restore.recordings.frames import WHOLE
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.prefetch import overlapped
from ros_weather_restore.recordings.restorers import CameraRestorers
from ros_weather_restore.recordings.steps import Outcome

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

BAR = "{percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} {unit} [{elapsed}<{remaining}]"


class Faults(list[str]):
    """All that was lost or skipped."""

    def __call__(self, error: MediaError) -> None:
        """Name a fault at once, and keep it for the exit code and the report."""
        self.append(str(error))
        tqdm.write(f"weather-restore: {error}", file=sys.stderr)


def open_job(request: Request) -> AbstractContextManager[Job]:
    """Check the request and open its files. A video or a bag appears when the block ends well."""
    kind = kind_of(request.source)
    if request.topics and kind != "bag":
        raise MediaError(f"--topic picks a bag's camera, but {request.source} is a {kind}.")
    # Imported here, so that pictures need none of the optional packages.
    if kind == "bag":
        from ros_weather_restore.recordings.bags.job import open_bag

        return open_bag(request)
    if kind == "video":
        from ros_weather_restore.recordings.video.job import open_video

        return open_video(request)
    from ros_weather_restore.recordings.pictures.job import open_pictures

    return open_pictures(request)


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
        streams = stack.enter_context(closing(CameraRestorers(restorer, request.on_error)))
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
            if not frames and not job.resumed:
                cut = " between --start and --end" if request.stretch != WHOLE else ""
                raise MediaError(f"{request.source} has no readable frame{cut}.")

        yield finished()
