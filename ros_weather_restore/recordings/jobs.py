"""What a run is asked to do, and the job that does it for one kind of recording."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from ros_weather_restore.recordings.files import MediaError, kind_of
from ros_weather_restore.recordings.frames import WHOLE, OnError, Stretch, fail
from ros_weather_restore.recordings.prefetch import Step
from ros_weather_restore.recordings.staging import check_outputs


@dataclass(frozen=True)
class Request:
    """A recording, the part of it that is wanted, and where it goes: nowhere, to only report.

    `rate_hz` makes a folder a sequence. `ignored` is a subfolder that holds no input, as the output
    does not. `notes` are stored in a ROS 2 bag's metadata.
    """

    source: Path
    output: Path | None = None
    reports: Sequence[Path] = ()
    ignored: Path | None = None
    overwrite: bool = False
    topics: Sequence[str] = ()
    stretch: Stretch = WHOLE
    rate_hz: float | None = None
    bit_depth: int = 0
    notes: dict[str, str] = field(default_factory=dict)
    on_error: OnError = fail

    def check(self, outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
        """Refuse outputs and reports that would replace something."""
        check_outputs([*outputs, *self.reports], [self.source, *inputs], overwrite=self.overwrite)

    def output_file(self) -> Path | None:
        """Return the output of a one-file source: a folder as the output keeps the file's name."""
        if self.output and (self.output.is_dir() or not self.output.suffix):
            return self.output / self.source.name
        return self.output


@dataclass(frozen=True)
class Job:
    """An open recording. `total` is its length in `unit`s; `remarks` are for the user.

    A `resumed` job goes on from a killed one, and may have no frame left to do.
    """

    steps: Iterator[Step]
    total: float
    unit: str
    output: Path | None
    remarks: Sequence[str] = ()
    resumed: bool = False


def open_job(request: Request) -> AbstractContextManager[Job]:
    """Check the request and open its files. A video or a bag appears when the block ends well."""
    kind = kind_of(request.source)
    if request.topics and kind != "bag":
        raise MediaError(f"--topic picks a bag's camera, but {request.source} is a {kind}.")
    name = {"picture": "pictures", "folder": "pictures", "video": "video", "bag": "bags"}[kind]
    if name == "pictures" and request.stretch != WHOLE and request.rate_hz is None:
        raise MediaError("--start and --end need times: a video, a bag or a --sequence.")
    # By name, so that pictures need none of the optional packages.
    return importlib.import_module(f"{__package__}.{name}.job").open_job(request)
