"""Encode frames with their source's times, colours and rotation, beside its copied streams."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.video_colours import ColourConverter, match_picture
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.pictures.reader import as_stored
from ros_weather_restore.recordings.video.containers import ContainerKind, add_copy
from ros_weather_restore.recordings.video.reader import FileFrame, Video
from ros_weather_restore.recordings.video.timecode import advanced
from ros_weather_restore.recordings.video.timeline import Packet
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av

# Matroska's clock, the coarsest that a copied packet may meet.
LEAST_STEP_SECONDS = Fraction(1, 1000)
# Tags of the picture's stream that were only true of the old encoding.
OUTDATED_TAGS = ("encoder", "bps", "duration", "number_of_", "_statistics_", "timecode")


class VideoWriter:
    """Writes `stretch` of `source` to `path`, from time zero, with the streams `copied`."""

    def __init__(
        self,
        path: Path,
        kind: ContainerKind,
        source: Video,
        stretch: Stretch,
        copied: Sequence[av.stream.Stream],
    ) -> None:
        self.origin = source.origin + Fraction(stretch.start)
        self._source, self._kind, self._converter = source, kind, ColourConverter()
        # Where no tag can tell the rotation, the pixels themselves are turned upright.
        self._orientation = source.orientation if kind.has_tags else 1
        self._durations: dict[int, int] = {}
        self._last_dts: dict[int, int] = {}
        self._container = av.open(f"file:{path}", "w", format=kind.muxer)
        name, options = kind.encoder
        stream = self._container.add_stream(name, source.rate, options)
        assert isinstance(stream, av.VideoStream)
        self._stream, self._encoder = stream, stream.codec_context
        stream.time_base = source.time_base
        self._copies = {each.index: add_copy(self._container, each) for each in copied}
        self._copy_tags(stretch)
        self._begun = False

    def begin(self, first: FileFrame) -> None:
        """Take the size and colours from the first frame, before anything is written."""
        if not self._begun:
            self._set_up_encoder(first.decoded)
            self._begun = True

    def close(self) -> None:
        """Finish the file."""
        if self._begun:
            self._encode(None)
        self._container.close()

    def abort(self) -> None:
        """Let go of the file, finished or not."""
        with suppress(av.FFmpegError):
            self._container.close()

    def write(self, original: FileFrame, rgb: Pixels) -> None:
        """Encode `rgb` in the place of `original`. If untouched, it skips the trip through RGB."""
        decoded, time_base = original.decoded, self._source.time_base
        if self._size_of(decoded) != (self._encoder.width, self._encoder.height):
            self._change_size(original)
        if rgb is original.frame.rgb and self._orientation == self._source.orientation:
            picture = self._converter.for_encoder(decoded, self._encoder)
        else:
            picture = self._converter.for_encoder(as_stored(rgb, self._orientation), self._encoder)
        pts = (decoded.pts or 0) - round(self.origin / time_base)
        self._durations[pts] = decoded.duration
        picture.pts, picture.time_base = pts, time_base
        self._encode(picture)

    def copy(self, packet: Packet) -> None:
        """Copy a packet of another stream, whose times are already those of the output."""
        index, pts = packet.stream_index, packet.pts or 0
        dts = pts if packet.dts is None else packet.dts
        if index in self._last_dts:  # A muxer refuses a packet that is not later than the last.
            dts = max(dts, self._last_dts[index] + math.ceil(LEAST_STEP_SECONDS / packet.time_base))
        packet.dts = self._last_dts[index] = dts
        packet.pts = max(pts, dts)
        packet.stream = self._copies[index]
        self._container.mux(packet)

    def _turns_sideways(self) -> bool:
        return self._orientation == 1 and self._source.orientation in (6, 8)

    def _size_of(self, decoded: av.VideoFrame) -> tuple[int, int]:
        if self._turns_sideways():
            return decoded.height, decoded.width
        return decoded.width, decoded.height

    def _set_up_encoder(self, decoded: av.VideoFrame) -> None:
        encoder = self._encoder
        match_picture(encoder, decoded)
        encoder.width, encoder.height = self._size_of(decoded)
        encoder.time_base, encoder.thread_type = self._source.time_base, "AUTO"
        if aspect := self._source.stream.sample_aspect_ratio:
            encoder.sample_aspect_ratio = 1 / aspect if self._turns_sideways() else aspect

    def _change_size(self, original: FileFrame) -> None:
        """Go on with a new encoder, whose first frame tells the new size."""
        old, new = self._encoder, original.decoded
        if not self._kind.size_may_change:
            raise MediaError(
                f"{self._source.path} changes from {old.width}x{old.height} to "
                f"{new.width}x{new.height} at {original.frame.time:.2f} s, and the output can have "
                "only one size. Name a .ts output, or restore each part with --start and --end."
            )
        self._encode(None)
        name, options = self._kind.encoder
        encoder = av.CodecContext.create(name, "w")
        assert isinstance(encoder, av.VideoCodecContext)
        encoder.options, encoder.framerate = dict(options), self._source.rate
        self._encoder = encoder
        self._set_up_encoder(new)

    def _copy_tags(self, stretch: Stretch) -> None:
        source = self._source
        self._container.metadata.update(
            {k: v for k, v in source.container.metadata.items() if k.lower() != "timecode"}
        )
        self._stream.metadata.update(
            {
                key: value
                for key, value in source.stream.metadata.items()
                if not key.lower().startswith(OUTDATED_TAGS)
            }
        )
        if not self._kind.has_tags:
            return
        if matrix := source.first.side_data.get("DISPLAYMATRIX"):
            self._stream.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
        if source.timecode:  # From this tag, FFmpeg makes the timecode track of an MP4 or a MOV.
            self._stream.metadata["timecode"] = advanced(
                source.timecode, stretch.start, source.rate
            )
        chapters = []
        for chapter in source.container.chapters():
            unit = chapter["time_base"] or Fraction(1)
            start, end = (
                float(t * unit - source.origin) for t in (chapter["start"], chapter["end"])
            )
            if start < stretch.end and end > stretch.start:
                chapter["start"] = round(max(start - stretch.start, 0) / unit)
                chapter["end"] = round((min(end, stretch.end) - stretch.start) / unit)
                chapters.append(chapter)
        self._container.set_chapters(chapters)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._encoder.encode(picture):
            packet.stream = self._stream
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._container.mux(packet)
