"""The video containers that are written, and what each of them can hold."""

import io
from dataclasses import dataclass
from pathlib import Path

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av

# Without B-frames, every container can state each frame's own duration.
H264 = ("libx264", {"crf": "18", "preset": "superfast", "bf": "0"})
VP9 = ("libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "8"})
# FFmpeg puts any other codec into a transport stream as nameless data, which nothing can play.
TRANSPORT_CODECS = (
    *("aac", "aac_latm", "ac3", "eac3", "dts", "mp2", "mp3", "opus", "truehd"),
    *("h264", "hevc", "mpeg2video", "dvb_subtitle"),
)


@dataclass(frozen=True)
class ContainerKind:
    """FFmpeg's `muxer`, and the picture's encoder with its options.

    `has_tags` is for those that keep a rotation, a timecode and chapters.
    """

    muxer: str
    encoder: tuple[str, dict[str, str]] = H264
    has_tags: bool = True
    size_may_change: bool = False

    def holds(self, stream: av.stream.Stream) -> bool:
        """Whether a copy of the stream would still be known for what it is."""
        same_kind = self.muxer in stream.container.format.name.split(",")
        codec = codec_name(stream)
        if stream.type not in ("video", "audio", "subtitle", "attachment"):
            if not (same_kind and codec):
                return False
        elif self.muxer == "mpegts" and not same_kind and codec not in TRANSPORT_CODECS:
            return False
        try:
            with av.open(io.BytesIO(), "w", format=self.muxer) as trial:
                add_copy(trial, stream)
                trial.start_encoding()
        except (ValueError, av.FFmpegError):
            return False
        return True


CONTAINERS = {
    **dict.fromkeys((".mp4", ".m4v"), ContainerKind("mp4")),
    ".mov": ContainerKind("mov"),
    ".mkv": ContainerKind("matroska"),
    ".avi": ContainerKind("avi", has_tags=False),
    **dict.fromkeys(
        (".ts", ".mts", ".m2ts"), ContainerKind("mpegts", has_tags=False, size_may_change=True)
    ),
    ".webm": ContainerKind("webm", VP9),
}


def container_for(output: Path, source: Path) -> ContainerKind:
    """Return the container that the output's name asks for, or say why it will not do."""
    suffix = output.suffix.lower()
    if suffix not in CONTAINERS:
        raise MediaError(f"{output}: a video's name ends in one of {' '.join(CONTAINERS)}")
    if suffix == ".avi" and source.suffix.lower() != ".avi":
        raise MediaError(f"{output}: AVI cannot hold other formats' frame times. Name a .mkv.")
    return CONTAINERS[suffix]


def add_copy(
    container: "av.container.OutputContainer", stream: av.stream.Stream
) -> av.stream.Stream:
    """Add a stream that takes the packets of `stream` as they are."""
    copy = container.add_stream_from_template(stream, opaque=True)
    copy.metadata.update(stream.metadata)
    copy.disposition = stream.disposition
    return copy


def codec_name(stream: av.stream.Stream) -> str:
    """Return FFmpeg's name for the stream's codec, or "" if it does not know it."""
    if stream.codec_context:
        return stream.codec_context.codec.canonical_name
    return getattr(stream, "name", None) or ""
