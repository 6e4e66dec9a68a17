"""A picture to a picture, or a folder to a folder of the same names."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.recordings.files import PICTURE_SUFFIXES, SUFFIXES, MediaError
from ros_weather_restore.recordings.frames import WHOLE
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.pictures.folders import PictureFile, picture_files
from ros_weather_restore.recordings.pictures.journal import Journal
from ros_weather_restore.recordings.pictures.reader import Picture
from ros_weather_restore.recordings.pictures.writer import encode_picture, metadata_lost
from ros_weather_restore.recordings.staging import remove_drafts, staged, writing
from ros_weather_restore.recordings.steps import Outcome, Step


@contextmanager
def open_pictures(request: Request) -> Iterator[Job]:
    """Plan every output before the first is written."""
    if request.stretch != WHOLE and request.rate_hz is None:
        raise MediaError("--start and --end need times: a video, a bag or a --sequence.")
    files = picture_files(
        request.source, request.stretch, request.rate_hz, request.output or request.ignored
    )
    outputs = PictureOutputs(request, files)
    remarks = []
    if outputs.finished:
        remarks.append(f"Resumed: an earlier run had finished {len(outputs.finished)} pictures.")
    steps = _steps(request, files, outputs)
    yield Job(steps, len(files), "pictures", outputs.path, remarks, bool(outputs.finished))
    outputs.close()


class PictureOutputs:
    """Where each picture goes. `finished` names those that a killed run had already written."""

    def __init__(self, request: Request, files: list[PictureFile]) -> None:
        self._request = request
        self._journal: Journal | None = None
        self._targets: dict[str, Path] = {}
        self._resumed: set[str] = set()
        self.finished: set[str] = set()
        if request.source.is_dir():
            self.path = _output_folder(request)
            if self.path:
                self._targets = {file.name: self.path / file.name for file in files}
                self._resume(self.path, files)
        else:
            self.path = _output_picture(request)
            if self.path:
                self._targets = {files[0].name: self.path}
        new = [path for name, path in self._targets.items() if name not in self._resumed]
        try:
            request.check(new, [file.path for file in files])
        except MediaError as error:
            if self._journal and self._journal.of_another_run:
                note = "The unfinished run there had another input or other settings."
                raise MediaError(f"{error} {note}") from error
            raise
        if self._resumed:
            remove_drafts(self._targets.values())

    def write(self, file: PictureFile, picture: Picture, outcome: Outcome) -> None:
        """Write a picture's outcome, unless there is no output or it is there already."""
        if self.path is None or file.name in self.finished:
            return
        request, target = self._request, self._targets[file.name]
        try:
            data = encode_picture(picture, outcome.result.image, target.suffix)
        except (ValueError, TypeError, OSError, SyntaxError, struct.error) as error:
            request.on_error(
                MediaError(f"{target}: this format cannot hold the picture's tags: {error}.")
            )
            return
        if lost := metadata_lost(picture, target.suffix):
            advice = f"Name a {picture.format} output to keep them."
            request.on_error(MediaError(f"{target} lacks the {lost} of {file.path}. {advice}"))
        if self._journal:
            fault = picture.pages > 1 or bool(lost) or outcome.failed
            self._journal.record(file.name, file.path, data, fault=fault)
        overwrite = request.overwrite or file.name in self._resumed
        with staged(target, overwrite=overwrite) as draft, writing(target):
            draft.write_bytes(data)

    def close(self) -> None:
        """Mark the run as complete."""
        if self._journal:
            self._journal.remove()

    def _resume(self, folder: Path, files: list[PictureFile]) -> None:
        request = self._request
        run = {
            "source": str(request.source.resolve()),
            "stretch": [request.stretch.start, request.stretch.end],
            "rate_hz": request.rate_hz,
            "bit_depth": request.camera.bit_depth,
            **request.notes,
        }
        self._journal = journal = Journal(folder, run)
        if not request.overwrite:
            self._resumed = {file.name for file in files if journal.wrote(file.name, file.path)}
            # A picture with a fault is done again, so that this run names the fault too.
            self.finished = {name for name in self._resumed if not journal.had_fault(name)}


def _steps(request: Request, files: list[PictureFile], outputs: PictureOutputs) -> Iterator[Step]:
    # A report covers every picture, and a sequence's frames depend on those before them.
    needs_all = bool(request.reports) or request.rate_hz is not None
    depth = BitDepth(request.camera.bit_depth)
    for done, file in enumerate(files, 1):
        wanted = needs_all or file.name not in outputs.finished
        if wanted and (picture := file.read(depth, request.on_error)):
            yield Step(done, file.frame(picture), partial(outputs.write, file, picture))
        else:
            yield Step(done)


def _output_folder(request: Request) -> Path | None:
    output = request.output
    if output and not output.is_dir() and (output.exists() or output.suffix.lower() in SUFFIXES):
        raise MediaError(f"{output}: a folder of pictures becomes a folder. Name one.")
    return output


def _output_picture(request: Request) -> Path | None:
    output = request.output_file()
    if output and output.suffix.lower() not in PICTURE_SUFFIXES:
        raise MediaError(f"{output}: a picture's name ends in one of {' '.join(PICTURE_SUFFIXES)}")
    return output
