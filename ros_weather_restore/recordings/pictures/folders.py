"""The pictures of a folder, as stills or as the frames of a sequence."""

from pathlib import Path
from typing import NamedTuple

from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.messages.encodings import UNKNOWN_DEPTH
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import WHOLE, Frame, OnError, Stretch
from ros_weather_restore.recordings.pictures.reader import Picture, list_pictures, open_picture


class PictureFile(NamedTuple):
    """A file, its `name` inside the folder, and its time in seconds if it is part of a sequence."""

    path: Path
    name: str
    time: float | None

    def read(self, depth: BitDepth, on_error: OnError) -> Picture | None:
        """Return the picture, or None if it is bad. Name whatever cannot be read.

        `depth` is the folder's. Stills may come from different cameras, so each finds its own.
        """
        if self.time is None:
            depth = BitDepth(depth.given)
        try:
            picture = open_picture(self.path, depth)
        except MediaError as error:
            on_error(error)
            return None
        if picture.pages > 1:
            problem = f"has {picture.pages} pages, and only the first is read"
            on_error(MediaError(f"{self.path} {problem}. Give each page a file of its own."))
        return picture

    def frame(self, picture: Picture) -> Frame:
        """Return the picture as a frame to restore."""
        skipped = "" if picture.restorable else UNKNOWN_DEPTH
        return Frame(
            self.name,
            picture.rgb,
            self.time,
            self.time,
            skipped=skipped,
            bit_depth=picture.bit_depth,
        )


def picture_files(
    path: Path, stretch: Stretch = WHOLE, rate_hz: float | None = None, without: Path | None = None
) -> list[PictureFile]:
    """Return a picture, or those in a folder and its subfolders.

    `without` is a subfolder to leave out, such as the one being written.
    """
    if path.is_dir():
        root, files = path, list_pictures(path, recursive=True)
    else:
        root, files = path.parent, [path]
    if without and without.resolve().parent.is_relative_to(path.resolve()):
        files = [file for file in files if not file.resolve().is_relative_to(without.resolve())]
    if not files:
        raise MediaError(f"{path}: no pictures in this folder. Name a video or a bag itself.")
    found = []
    for number, file in enumerate(files):
        time = None if rate_hz is None else number / rate_hz
        if time is None or time in stretch:
            found.append(PictureFile(file, file.relative_to(root).as_posix(), time))
    return found
