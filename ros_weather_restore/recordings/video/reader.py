"""Decode a video into upright frames, and pass its other packets along."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from ros_weather_restore.errors import FrameError
from ros_weather_restore.imaging.pixels import check_size
from ros_weather_restore.messages.video_colours import ColourConverter
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame, OnError, Stretch
from ros_weather_restore.recordings.pictures.reader import upright
from ros_weather_restore.recordings.video.losses import LossFinder
from ros_weather_restore.recordings.video.timeline import Packet, Timeline
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av

# The display matrix's quarter turns to the left, as EXIF orientations.
ORIENTATIONS = (1, 8, 3, 6)
# Containers interleave their streams more closely than this.
INTERLEAVE_SECONDS = 5
USUAL_RATE = Fraction(25)
# The containers whose files can be joined with `cat`.
JOINABLE = ("mpegts", "mpeg")
# Before version 19, which Python 3.10 cannot have, PyAV refuses a tag that is not UTF-8.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


@dataclass(frozen=True)
class FileFrame:
    """A frame of a video file, and the decoder's picture behind it."""

    frame: Frame
    decoded: av.VideoFrame


class Video:
    """An open video file. `first` is its first frame, which tells the format and the rotation."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            index, self.first = self._first_picture()
            self.container = self._open()
        except av.FFmpegError as error:
            raise MediaError(
                f"{path}: not a video, or a damaged one ({error.strerror})."
            ) from error
        self.format_name = self.container.format.name.partition(",")[0]
        self.stream = next(each for each in self.container.streams.video if each.index == index)
        self.stream.codec_context.thread_type = "AUTO"
        if self.stream.codec_context.name == "hevc":
            # Otherwise a frame whose reference is lost vanishes without an error.
            self.stream.codec_context.options["err_detect"] = "explode"
        # From PyAV 19 on, these are not Fractions until they meet one.
        self.rate = Fraction(1) * (
            self.stream.guessed_rate or self.stream.average_rate or USUAL_RATE
        )
        self.time_base = Fraction(1) * (self.stream.time_base or 1 / self.rate)
        self.origin = (self.first.pts or 0) * self.time_base
        self.orientation = ORIENTATIONS[round(self.first.rotation / 90) % 4]
        self.seconds = (self.container.duration or 0) / av.time_base

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def timecode(self) -> str:
        """The timecode of the first frame, or "" if the file has none."""
        for tags in (self.container.metadata, *(each.metadata for each in self.container.streams)):
            if timecode := tags.get("timecode") or tags.get("TIMECODE"):
                return timecode
        return ""

    def frames(self, stretch: Stretch, on_error: OnError) -> Iterator[Frame]:
        """Yield the frames in `stretch`."""
        contents = self.contents(stretch, on_error)
        return (each.frame for each in contents if isinstance(each, FileFrame))

    def contents(self, stretch: Stretch, on_error: OnError) -> Iterator["FileFrame | Packet"]:
        """Yield the frames and the other streams' packets in `stretch`, in the file's order.

        Whatever is missing or damaged goes to `on_error` at the end.
        """
        converter, numbers = ColourConverter(), itertools.count()
        finder = LossFinder(self, stretch, skipped_ahead=self._seek(stretch.start))
        last_pts: int | None = None
        time = 0.0
        for packet in self._packets(stretch.end, finder, on_error):
            if packet.stream_index != self.stream.index:
                if packet.size and self._belongs(packet, time, stretch):
                    yield packet
                continue
            if time >= stretch.end:
                continue
            pictures = _decode(packet)
            if pictures is None and last_pts is not None:
                finder.damaged(time)
            for picture in pictures or ():
                picture.pts = last_pts = self._later_than(last_pts, picture.pts)
                time = float(last_pts * self.time_base - self.origin)
                if picture.is_corrupt:
                    finder.damaged(time)
                if time in stretch:
                    self._check_size(picture)
                    rgb = upright(converter.to_rgb(picture), self.orientation)
                    yield FileFrame(Frame(str(next(numbers)), rgb, time, time), picture)
        for loss in finder.losses():
            on_error(MediaError(loss))

    def time_of(self, packet: Packet) -> float | None:
        """Return when a packet is shown, in seconds since the recording's start."""
        if packet.pts is None:
            return None
        return float(packet.pts * packet.time_base - self.origin)

    def _open(self) -> "av.container.InputContainer":
        # Without the prefix, FFmpeg takes a name like 12:30.mp4 for a protocol.
        return av.open(f"file:{self.path}", "r", **LENIENT_TAGS)

    def _first_picture(self) -> tuple[int, av.VideoFrame]:
        with self._open() as container:
            if stream := container.streams.best("video"):
                for packet in container.demux(stream):
                    if pictures := _decode(packet):
                        self._check_size(pictures[0])
                        return stream.index, pictures[0]
        raise MediaError(f"{self.path} holds no video that can be decoded.")

    def _check_size(self, picture: av.VideoFrame) -> None:
        try:
            check_size(picture.width, picture.height)
        except FrameError as error:
            raise MediaError(f"{self.path}: {error}") from error

    def _seek(self, start: float) -> bool:
        """Go to a key frame before `start`, if the file has an index. Return whether it has."""
        indexed = len(self.stream.index_entries) > 0 and self.format_name not in JOINABLE
        if start <= INTERLEAVE_SECONDS or not indexed or self.first.pts is None:
            return False
        target = self.origin + Fraction(min(start, self.seconds)) - INTERLEAVE_SECONDS
        try:
            self.container.seek(int(target / self.time_base), stream=self.stream)
        except av.FFmpegError as error:
            raise MediaError(
                f"{self.path}: cannot go to {start:g} s ({error.strerror})."
            ) from error
        return True

    def _packets(self, end: float, finder: LossFinder, on_error: OnError) -> Iterator[Packet]:
        timeline = Timeline(self.stream.index)
        try:
            for packet in self.container.demux():
                restarts = self.format_name in JOINABLE and timeline.place(packet)
                finder.see(packet, clock_restarts=restarts)
                yield packet
                is_picture = packet.stream_index == self.stream.index
                if is_picture and (self.time_of(packet) or 0) > end + INTERLEAVE_SECONDS:
                    break
            else:
                return
        except av.FFmpegError as error:
            on_error(MediaError(f"{self.path}: the rest cannot be read ({error.strerror})."))
        # An empty packet draws out the frames that the decoder still holds.
        flush: Packet = av.Packet()
        flush.stream = self.stream
        yield flush

    def _belongs(self, packet: Packet, now: float, stretch: Stretch) -> bool:
        """Whether another stream's packet is in `stretch`. One without a time gets `now`."""
        stream = self.container.streams[packet.stream_index]
        is_cover = bool(stream.disposition & av.stream.Disposition.attached_pic)
        time = self.time_of(packet)
        if time is None or is_cover:
            time = stretch.start if is_cover else now
            packet.pts = packet.dts = round((self.origin + Fraction(time)) / packet.time_base)
        return max(time, 0) in stretch  # Sound may begin before the picture does.

    def _later_than(self, last: int | None, pts: int | None) -> int:
        """Return a picture's time in ticks. Bare H.264 has none, and damage may repeat one."""
        if last is None:
            return pts or 0
        if pts is not None and pts >= last:
            return max(pts, last + 1)
        return last + max(round(1 / self.rate / self.time_base), 1)


def _decode(packet: Packet) -> list[av.VideoFrame] | None:
    """Return the pictures that a packet completes, or None if it is damaged."""
    try:
        return [each for each in packet.decode() if isinstance(each, av.VideoFrame)]
    except av.FFmpegError:
        return None
