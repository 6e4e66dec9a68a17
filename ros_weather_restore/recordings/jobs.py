"""What a run is asked to do, and the job that does it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ros_weather_restore.recordings.frames import WHOLE, OnError, Stretch, fail
from ros_weather_restore.recordings.staging import check_outputs
from ros_weather_restore.recordings.steps import Step
from ros_weather_restore.settings import CameraSettings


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
    camera: CameraSettings = field(default_factory=CameraSettings)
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
