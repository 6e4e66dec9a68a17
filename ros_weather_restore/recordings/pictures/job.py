"""A picture to a picture, or a folder to a folder of the same names."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ros_weather_restore.recordings.files import PICTURE_SUFFIXES, SUFFIXES, MediaError
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.pictures.reader import Picture, open_picture
from ros_weather_restore.recordings.pictures.writer import encode_picture
from ros_weather_restore.recordings.prefetch import Outcome, Step
from ros_weather_restore.recordings.sources import picture_files
from ros_weather_restore.recordings.staging import staged, writing


@contextmanager
def open_job(request: Request) -> Iterator[Job]:
    """Plan every output before the first is written."""
    files = picture_files(
        request.source, request.stretch, request.rate_hz, request.output or request.ignored
    )
    folder = request.source.is_dir()
    output = _output_folder(request) if folder else _output_picture(request)
    targets = {name: output / name if folder else output for _, name, _ in files if output}
    request.check(list(targets.values()), [file for file, _, _ in files])

    def steps() -> Iterator[Step]:
        for done, (file, name, time) in enumerate(files, 1):
            try:
                picture = open_picture(file, request.bit_depth)
            except MediaError as error:
                request.on_error(error)
                yield Step(done)
            else:
                write = partial(_write, request, picture, targets[name]) if output else None
                yield Step(done, Frame(name, picture.rgb, time, time), write)

    yield Job(steps(), len(files), "pictures", output)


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


def _write(request: Request, picture: Picture, target: Path, outcome: Outcome) -> None:
    try:
        data = encode_picture(picture, outcome.result.image, target.suffix)
    except (ValueError, TypeError, OSError, struct.error) as error:
        request.on_error(
            MediaError(f"{target}: this format cannot hold the picture's tags: {error}.")
        )
        return
    with staged(target, overwrite=request.overwrite) as draft, writing(target):
        draft.write_bytes(data)
