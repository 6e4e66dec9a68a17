"""One streaming iterator of frames from a picture, folder, video or bag."""

from collections.abc import Generator
from pathlib import Path

from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.recordings.files import kind_of
from ros_weather_restore.recordings.frames import WHOLE, Frame, OnError, Stretch, fail
from ros_weather_restore.recordings.pictures.folders import picture_files
from ros_weather_restore.settings import CameraSettings


def read_frames(
    path: Path,
    *,
    topic: str | None = None,
    stretch: Stretch = WHOLE,
    rate_hz: float | None = None,
    camera: CameraSettings | None = None,
    on_error: OnError = fail,
) -> Generator[Frame, None, None]:
    """Yield the frames of `path` in order, one in memory at a time.

    `topic` picks a bag's camera, and is needed if there are several. A folder holds stills unless
    `rate_hz` makes it a sequence. A bad file or frame goes to `on_error`, and is then skipped.
    """
    kind, camera = kind_of(path), camera or CameraSettings()
    if kind == "bag":
        from ros_weather_restore.recordings.bags.cameras import choose_cameras
        from ros_weather_restore.recordings.bags.frames import CameraReader
        from ros_weather_restore.recordings.bags.reader import Bag

        with Bag(path, on_error) as bag:
            (chosen,) = choose_cameras(bag, [topic] if topic else [])
            yield from CameraReader(bag, chosen, stretch, camera, on_error).frames()
    elif kind == "video":
        from ros_weather_restore.recordings.video.reader import Video

        with Video(path) as video:
            yield from video.frames(stretch, on_error)
    else:
        depth = BitDepth(camera.bit_depth)
        for file in picture_files(path, stretch, rate_hz):
            if picture := file.read(depth, on_error):
                yield file.frame(picture)
