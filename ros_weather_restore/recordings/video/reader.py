"""Decode a video into upright frames, and pass its other packets along."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

from ros_weather_restore.imaging.pixels import MAX_SIDE
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame, OnError, Stretch
from ros_weather_restore.recordings.pictures.reader import upright
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av
    from av.video.reformatter import VideoReformatter

# The display matrix's quarter turns to the left, as EXIF orientations.
ORIENTATIONS = (1, 8, 3, 6)
# Containers interleave their streams more closely than this.
INTERLEAVE_SECONDS = 5
USUAL_RATE = Fraction(25)

Packet: TypeAlias = "av.Packet[Any]"


@dataclass(frozen=True)
class Shot:
    """A frame, and the decoder's picture behind it."""

    frame: Frame
    decoded: av.VideoFrame


class Video:
    """An open video file. `first` is its first frame, which tells the format and the rotation."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with self._open() as probe:
                stream = probe.streams.best("video")
                packets = probe.demux(stream) if stream else ()
                first = next((f for packet in packets for f in _decode(packet) or ()), None)
                if stream is None or not isinstance(first, av.VideoFrame):
                    raise MediaError(f"{path} holds no video that can be decoded.")
                index = stream.index
            self.first = first
            if max(first.width, first.height) > MAX_SIDE:
                raise MediaError(f"{path}: {first.width}x{first.height} is over {MAX_SIDE} a side.")
            self.container = self._open()
        except av.FFmpegError as error:
            raise MediaError(
                f"{path}: not a video, or a damaged one ({error.strerror})."
            ) from error
        self.stream = next(each for each in self.container.streams.video if each.index == index)
        self.stream.thread_type = "AUTO"
        self.rate = self.stream.guessed_rate or self.stream.average_rate or USUAL_RATE
        self.time_base = Fraction(self.stream.time_base or 1 / self.rate)
        self.origin = (first.pts or 0) * self.time_base
        self.orientation = ORIENTATIONS[round(first.rotation / 90) % 4]
        self.seconds = (self.container.duration or 0) / av.time_base

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def shots(self, stretch: Stretch, on_error: OnError) -> Iterator[Shot]:
        """Yield the frames in `stretch`."""
        return (each for each in self.contents(stretch, on_error) if isinstance(each, Shot))

    def contents(self, stretch: Stretch, on_error: OnError) -> Iterator["Shot | Packet"]:
        """Yield the frames and the other streams' packets in `stretch`, in the file's order."""
        reformatter, numbers = VideoReformatter(), itertools.count()
        step = max(round(1 / self.rate / self.time_base), 1)
        last: int | None = None
        time = 0.0
        for packet in self._packets(stretch, on_error):
            if packet.stream.index != self.stream.index:
                at = self._time_of(packet)
                # Sound may begin before the picture does.
                if at is not None and max(at, 0) in stretch:
                    yield packet
                continue
            if time >= stretch.end:
                continue
            pictures = _decode(packet)
            if pictures is None:
                on_error(MediaError(f"{self.path}: a frame near {time:.3f} s is damaged."))
            for picture in pictures or ():
                # Bare H.264 has no times, and joined recordings repeat theirs.
                if picture.pts is None or (last is not None and picture.pts <= last):
                    picture.pts = 0 if last is None else last + (1 if picture.pts == last else step)
                last = picture.pts
                time = float(last * self.time_base - self.origin)
                if time in stretch:
                    stored = reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
                    rgb = upright(stored, self.orientation)
                    yield Shot(Frame(str(next(numbers)), rgb, time, time), picture)

    def _open(self) -> "av.container.InputContainer":
        # Without the prefix, FFmpeg takes a name like 12:30.mp4 for a protocol.
        return av.open(f"file:{self.path}", "r", metadata_errors="replace")

    def _packets(self, stretch: Stretch, on_error: OnError) -> Iterator[Packet]:
        try:
            seeks = stretch.start > INTERLEAVE_SECONDS and bool(len(self.stream.index_entries))
            if seeks and self.first.pts is not None:
                target = (
                    self.origin + Fraction(min(stretch.start, self.seconds)) - INTERLEAVE_SECONDS
                )
                self.container.seek(int(target / self.time_base), stream=self.stream)
            count = 0
            for packet in self.container.demux():
                count += packet.stream.index == self.stream.index
                yield packet
                if (self._time_of(packet) or 0) > stretch.end + INTERLEAVE_SECONDS:
                    return
        except av.FFmpegError as error:
            on_error(MediaError(f"{self.path}: the rest cannot be read ({error.strerror})."))
            return
        if not seeks and count < len(self.stream.index_entries):
            on_error(MediaError(f"{self.path} is cut short: frames at its end are missing."))

    def _time_of(self, packet: Packet) -> float | None:
        if packet.pts is None or packet.time_base is None:
            return None
        return float(packet.pts * packet.time_base - self.origin)


def _decode(packet: Packet) -> list[av.VideoFrame] | None:
    """Return the pictures that a packet completes, or None if it is damaged."""
    try:
        return [each for each in packet.decode() if isinstance(each, av.VideoFrame)]
    except av.FFmpegError:
        return None
