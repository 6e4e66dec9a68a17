"""One streaming iterator of frames from a picture, folder, video or bag."""

from collections.abc import Generator
from pathlib import Path

from ros_weather_restore.recordings.files import MediaError, kind_of
from ros_weather_restore.recordings.frames import WHOLE, Frame, OnError, Stretch, fail
from ros_weather_restore.recordings.pictures.reader import list_pictures, open_picture


def read_frames(
    path: Path,
    *,
    topic: str | None = None,
    stretch: Stretch = WHOLE,
    rate_hz: float | None = None,
    bit_depth: int = 0,
    on_error: OnError = fail,
) -> Generator[Frame, None, None]:
    """Yield the frames of `path` in order, one in memory at a time.

    `topic` picks a bag's camera, and is needed if there are several. A folder holds stills unless
    `rate_hz` makes it a sequence. A bad file or frame goes to `on_error`, and is then skipped.
    """
    kind = kind_of(path)
    if kind == "bag":
        from ros_weather_restore.recordings.bags.cameras import choose_cameras
        from ros_weather_restore.recordings.bags.reader import Bag

        with Bag(path) as bag:
            (camera,) = choose_cameras(bag, [topic] if topic else [], bit_depth)
            for message in bag.messages(camera.connections, stretch):
                if shot := camera.take(message, on_error):
                    yield shot.frame
    elif kind == "video":
        from ros_weather_restore.recordings.video.reader import Video

        with Video(path) as video:
            yield from (shot.frame for shot in video.shots(stretch, on_error))
    else:
        for file, name, time in picture_files(path, stretch, rate_hz):
            try:
                picture = open_picture(file, bit_depth)
            except MediaError as error:
                on_error(error)
            else:
                yield Frame(name, picture.rgb, time, time)


def picture_files(
    path: Path, stretch: Stretch = WHOLE, rate_hz: float | None = None, without: Path | None = None
) -> list[tuple[Path, str, float | None]]:
    """Return the path, name and time of a picture, or of those in a folder and its subfolders.

    `without` is a subfolder to leave out, such as the one being written.
    """
    root, files = (
        (path, list_pictures(path, recursive=True)) if path.is_dir() else (path.parent, [path])
    )
    if without and without.resolve().parent.is_relative_to(path.resolve()):
        files = [file for file in files if not file.resolve().is_relative_to(without.resolve())]
    if not files:
        raise MediaError(f"{path}: no pictures in this folder. Name a video or a bag itself.")
    times = (None if rate_hz is None else index / rate_hz for index in range(len(files)))
    return [
        (file, file.relative_to(root).as_posix(), time)
        for file, time in zip(files, times, strict=True)
        if time is None or time in stretch
    ]
