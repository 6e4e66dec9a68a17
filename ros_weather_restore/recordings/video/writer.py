"""Encode frames with their source's times, colours and rotation, beside its copied sound."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.pictures.reader import as_stored
from ros_weather_restore.recordings.video.reader import Packet, Shot, Video
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av
    from av.video.frame import PictureType
    from av.video.reformatter import VideoReformatter

# Without B-frames, every container can state each frame's own duration.
H264 = ("libx264", {"crf": "18", "preset": "superfast", "bf": "0"})
VP9 = ("libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "8"})
ENCODERS = {
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".mkv", ".avi", ".ts", ".mts", ".m2ts"), H264),
    ".webm": VP9,
}
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
BT601, LIMITED_RANGE = 6, 1


class VideoWriter:
    """Writes `path` like `source`, whose time `start` becomes zero."""

    def __init__(self, path: Path, source: Video, start: float) -> None:
        self._source, self._reformatter = source, VideoReformatter()
        self._origin = source.origin + Fraction(start)
        self._durations: dict[int, int] = {}
        self._container = av.open(f"file:{path}", "w")
        self._container.metadata.update(source.container.metadata)
        self._stream = self._add_video(*ENCODERS[path.suffix.lower()])
        self._copies = {}
        self.left_out: list[str] = []
        for stream in source.container.streams:
            if stream.index == source.stream.index:
                continue
            codec = stream.codec_context and stream.codec_context.codec.canonical_name
            if stream.type in ("audio", "subtitle"):
                with suppress(ValueError):
                    copy = self._container.add_stream_from_template(stream, opaque=True)
                    copy.metadata.update(stream.metadata)
                    self._copies[stream.index] = copy
                    continue
            if stream.type == "audio":
                raise MediaError(
                    f"a {path.suffix} file cannot hold the {codec} sound of {source.path}. "
                    "Name a .mkv output."
                )
            self.left_out.append(f"{stream.type} stream {stream.index}")

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self._encode(None)
            self._container.close()
        else:
            with suppress(av.FFmpegError):
                self._container.close()

    def write(self, shot: Shot, rgb: Pixels) -> None:
        """Encode `rgb` in the place of `shot`. An untouched frame skips the trip through RGB."""
        decoded, context = shot.decoded, self._stream.codec_context
        picture = decoded
        if rgb is not shot.frame.rgb:
            stored = as_stored(rgb, self._source.orientation)
            picture = av.VideoFrame.from_numpy_buffer(stored, format="rgb24")
        picture = self._reformatter.reformat(
            picture,
            context.width,
            context.height,
            context.pix_fmt,
            dst_colorspace=context.colorspace,
            dst_color_range=context.color_range,
            threads=1,
        )
        time_base = self._source.time_base
        picture.pts = pts = (decoded.pts or 0) - round(self._origin / time_base)
        picture.time_base, picture.pict_type = time_base, PictureType.NONE
        self._durations[pts] = decoded.duration
        self._encode(picture)

    def copy(self, packet: Packet) -> None:
        """Copy a packet of sound or subtitles."""
        if packet.stream.index in self._copies and packet.time_base and packet.pts is not None:
            shift = round(self._origin / packet.time_base)
            packet.pts -= shift
            packet.dts = packet.pts if packet.dts is None else packet.dts - shift
            packet.stream = self._copies[packet.stream.index]
            self._container.mux(packet)

    def _add_video(self, codec: str, options: dict[str, str]) -> av.VideoStream:
        source, first = self._source, self._source.first
        stream = self._container.add_stream(codec, source.rate, options)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.width, context.height = first.width, first.height
        name = first.format.name.replace("yuvj", "yuv")
        known = name.startswith("yuv") and name in {
            f.name for f in context.codec.video_formats or ()
        }
        # Halved chroma needs even sides.
        odd = first.width % 2 or first.height % 2
        context.pix_fmt = "yuv444p" if odd else name if known else "yuv420p"
        for tag in COLOUR_TAGS:
            setattr(context, tag, getattr(first, tag))
        if not name.startswith("yuv"):
            context.colorspace, context.color_range = BT601, LIMITED_RANGE
        stream.time_base = context.time_base = source.time_base
        context.thread_type = "AUTO"
        if source.stream.sample_aspect_ratio:
            context.sample_aspect_ratio = source.stream.sample_aspect_ratio
        if matrix := first.side_data.get("DISPLAYMATRIX"):
            stream.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
        return stream

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._container.mux(packet)
