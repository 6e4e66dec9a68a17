"""Files beside a video, for the streams that its container cannot hold, such as telemetry."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.reports.page import json_line
from ros_weather_restore.recordings.staging import append, staged
from ros_weather_restore.recordings.video.containers import codec_name
from ros_weather_restore.recordings.video.timeline import Packet
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av


class Sidecar:
    """Each stream's packets end to end in a file, and an index of them all in JSON Lines."""

    def __init__(self, video: Path, streams: Sequence[av.stream.Stream]) -> None:
        self._streams = streams
        self._files = {
            stream.index: video.with_name(f"{video.name}.stream{stream.index}.bin")
            for stream in streams
        }
        self._index = video.with_name(f"{video.name}.streams.jsonl")
        self._sizes = dict.fromkeys(self._files, 0)
        self._drafts: dict[Path, Path] = {}
        self.paths = [*self._files.values(), self._index] if streams else []
        self.remarks = [
            f"{video.name} cannot hold {stream.type} stream {stream.index}, "
            f"so it is in {self._files[stream.index]}"
            for stream in streams
        ]

    def open(self, stack: ExitStack, *, overwrite: bool) -> None:
        """Begin the files, which appear when `stack` ends well."""
        for path in self.paths:
            self._drafts[path] = stack.enter_context(staged(path, overwrite=overwrite))
        for stream in self._streams:
            file = self._files[stream.index]
            content = stream.data if isinstance(stream, av.stream.AttachmentStream) else b""
            append(self._drafts[file], content, file)
            self._note(
                stream=stream.index,
                file=file.name,
                type=stream.type,
                codec=codec_name(stream),
                tags=dict(stream.metadata),
            )

    def takes(self, packet: Packet) -> bool:
        """Whether the packet's stream belongs here."""
        return packet.stream_index in self._files

    def write(self, packet: Packet) -> None:
        """Add a packet whose times are already those of the output."""
        index = packet.stream_index
        append(self._drafts[self._files[index]], bytes(packet), self._files[index])
        self._note(
            stream=index,
            time=round(float((packet.pts or 0) * packet.time_base), 6),
            duration=round(float((packet.duration or 0) * packet.time_base), 6),
            offset=self._sizes[index],
            size=packet.size,
        )
        self._sizes[index] += packet.size

    def _note(self, **values: Any) -> None:
        append(self._drafts[self._index], json_line(values), self._index)
