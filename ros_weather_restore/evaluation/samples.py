"""Choose an even spread of pictures from a picture, folder, video or bag."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.detection.labels.truth import GroundTruth, TrueBox
from ros_weather_restore.evaluation.detection.trials import labelled_frames
from ros_weather_restore.evaluation.pairs import References
from ros_weather_restore.evaluation.tables import progress
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.recordings.files import MediaError, kind_of
from ros_weather_restore.recordings.frames import Frame, OnError
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.pictures.folders import picture_files
from ros_weather_restore.recordings.pictures.reader import open_picture
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.recordings.thinning import spread, thin
from ros_weather_restore.settings import CameraSettings

Item = TypeVar("Item")


@dataclass(frozen=True)
class Sample:
    """One picture, and its clear twin and its objects where they are known."""

    name: str
    rgb: Pixels
    clear: Pixels | None = None
    boxes: list[TrueBox] | None = None


@dataclass(frozen=True)
class Samples:
    """At most `count` samples, of which a folder's are read only when their turn comes."""

    count: int
    items: Iterable[Sample]


def spread_of_stream(items: Iterable[Item], most: int) -> list[Item]:
    """Do as `spread` for a stream of unknown length, holding twice `most` items at the worst."""
    return spread(thin(items, 2 * most - 1), most)


def requested_frames(request: Request) -> Iterator[Frame]:
    """Yield the frames that a request names, one camera after the other. There is at least one."""
    kind = kind_of(request.source)
    if request.topics and kind != "bag":
        raise MediaError(f"--topic picks a bag's camera, but {request.source} is a {kind}.")
    frame = None
    for topic in request.topics or [""]:
        for frame in read_frames(
            request.source,
            topic=topic,
            stretch=request.stretch,
            rate_hz=request.rate_hz,
            camera=request.camera,
            on_error=request.on_error,
        ):
            yield frame
    if frame is None:
        raise MediaError(f"{request.source} has no readable frame in the stretch asked for.")


def labelled_samples(truth: GroundTruth, most: int, camera: CameraSettings) -> Samples:
    """Return samples with their objects."""
    chosen = replace(truth, pictures=spread(truth.pictures, most))
    frames = labelled_frames(chosen, bit_depth=camera.bit_depth)
    samples = (Sample(frame.name, frame.rgb, boxes=boxes) for frame, boxes in frames)
    return Samples(len(chosen.pictures), samples)


def choose_samples(
    source: Path,
    reference: Path | None,
    most: int,
    topic: str | None,
    camera: CameraSettings,
    on_error: OnError,
) -> Samples:
    """Return the samples. A bad picture goes to `on_error`, and is skipped."""
    kind = kind_of(source)
    allowed = ("folder", "picture") if source.is_file() else ("folder",)
    if reference and kind_of(reference) not in allowed:
        raise DataError(f"--reference {reference}: give a picture for a picture, else a folder.")
    if kind in ("video", "bag"):
        if reference:
            raise DataError(f"--reference needs pictures, and {source} is a {kind}.")
        stream = read_frames(source, topic=topic, camera=camera, on_error=on_error)
        frames = spread_of_stream(progress(stream, "reading"), most)
        return Samples(len(frames), [Sample(f"frame {each.name}", each.rgb) for each in frames])

    if not reference and (source / "input").is_dir() and (source / "clear").is_dir():
        source, reference = source / "input", source / "clear"
    files = spread(picture_files(source), most)
    twins = References(reference) if reference else None
    if twins:
        for _, name, _ in files:
            twins.find(name)

    def read() -> Iterator[Sample]:
        for file, name, _ in files:
            try:
                rgb = open_picture(file, BitDepth(camera.bit_depth)).rgb
                yield Sample(name, rgb, twins.read(name, rgb) if twins else None)
            except MediaError as error:
                on_error(error)

    return Samples(len(files), read())
