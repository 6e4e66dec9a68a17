"""One streaming iterator of frames from a picture, folder, video or bag."""

from collections.abc import Generator
from pathlib import Path

from ros_weather_restore.recordings.files import kind_of
from ros_weather_restore.recordings.frames import WHOLE, Frame, OnError, Stretch, fail
from ros_weather_restore.recordings.pictures.folders import picture_files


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
        from ros_weather_restore.recordings.bags.frames import CameraReader
        from ros_weather_restore.recordings.bags.reader import Bag

        with Bag(path, on_error) as bag:
            (camera,) = choose_cameras(bag, [topic] if topic else [])
            yield from CameraReader(bag, camera, stretch, bit_depth, on_error).frames()
    elif kind == "video":
        from ros_weather_restore.recordings.video.reader import Video

        with Video(path) as video:
            yield from video.frames(stretch, on_error)
    else:
        for file in picture_files(path, stretch, rate_hz):
            if picture := file.read(bit_depth, on_error):
                yield file.frame(picture)
